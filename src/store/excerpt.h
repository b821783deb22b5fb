/* Saves a range of time from a live profile as a recording of its own. */
#pragma once

#include "src/store/recorder.h"

/* Saves the rows with @from <= time < @to. Takes the profile's lock itself, and holds it only to
 * copy. The file gets its name once it is whole and on the disk; what was at @path then moves to
 * PATH.old. *written gets the bytes and the samples. */
struct pt_error *pt_excerpt_save(struct pt_profile *profile, uint64_t from, uint64_t to,
                                 const char *path, struct pt_recorder_status *written);
