/* Made-up profiles, and their contents as text that depends on no id. All that is returned belongs
 * to the current test. */
#pragma once

#include "src/profile/samples.h"

struct pt_profile *empty_profile(void);

/* Adds to every table, changes old rows, and appends @samples samples, as many readings, and a few
 * waits and branches. */
void grow_profile(struct pt_profile *profile, uint32_t seed, int samples);

/* Sorted lines: one for each row of the logs, with times from the profile's start. */
const char *log_lines(const struct pt_profile *profile);

const char *warning_of(const struct pt_profile *profile); /* the last one, or "" */
