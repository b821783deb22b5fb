/* Turns a profile into chunks, and later whatever has changed in it since. It only copies. */
#pragma once

#include "src/profile/samples.h"
#include "src/store/chunk.h"

/* Takes ownership of @chunk, whose texts are the profile's. */
typedef void pt_chunk_fn(void *user, struct pt_chunk *chunk);

struct pt_exporter;

/* @clock_origin is the wall-clock time of the profile's time 0, or 0 to leave its times alone. */
struct pt_exporter *pt_exporter_create(const struct pt_profile *profile, uint64_t clock_origin,
                                       pt_chunk_fn *deliver, void *user);
void pt_exporter_destroy(struct pt_exporter *exporter); /* NULL is fine */

/* Delivers what is new, in as many chunks as it takes, and with @last the end mark. If the profile
 * is shared, the caller holds its lock. */
void pt_exporter_catch_up(struct pt_exporter *exporter, bool last);

uint64_t pt_exporter_position(const struct pt_exporter *exporter, enum pt_log log);
uint64_t pt_exporter_samples(const struct pt_exporter *exporter); /* of events, so far */
