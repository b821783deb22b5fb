/* Adds one file's chunks to a profile that may hold other files, translating ids and times. */
#pragma once

#include "src/profile/profile.h"
#include "src/store/chunk.h"

struct pt_importer;

/* @name, for messages, must outlast the importer. */
struct pt_importer *pt_importer_create(struct pt_profile *profile, const char *name);

/* @chunk must be valid. Fails only if its metrics cannot join those of the profile. */
struct pt_error *pt_importer_add(struct pt_importer *importer, const Proftop__Chunk *chunk);

/* Adds the file's facts, now that they have their last values, and frees the importer. */
void pt_importer_finish(struct pt_importer *importer);
