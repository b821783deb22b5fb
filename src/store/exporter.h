/* Turns a profile into chunks, and later whatever has changed in it since. It only copies. */
#pragma once

#include "src/store/table_writer.h"

struct pt_exporter;

/* @clock_origin is the wall-clock time of the profile's time 0, or 0 to leave its times alone. */
struct pt_exporter *pt_exporter_create(const struct pt_profile *profile, uint64_t clock_origin,
                                       pt_chunk_fn *deliver, void *user);
void pt_exporter_destroy(struct pt_exporter *exporter); /* NULL is fine */

/* Delivers what is new, in as many chunks as it takes, and with @last the end mark. If the profile
 * is shared, the caller holds its lock. */
void pt_exporter_catch_up(struct pt_exporter *exporter, bool last);

/* Follows a compaction that came right after pt_exporter_catch_up: see struct pt_follower. */
void pt_exporter_follow_compaction(struct pt_exporter *exporter, uint32_t renumbered);

/* In place of catching up: delivers the rows with @from <= time < @to, what they refer to, and the
 * end mark. Waits that go on are included as far as they have come. */
void pt_exporter_put_range(struct pt_exporter *exporter, uint64_t from, uint64_t to);

uint64_t pt_exporter_position(const struct pt_exporter *exporter, enum pt_log log);
uint64_t pt_exporter_samples(const struct pt_exporter *exporter); /* of events, so far */

/* That of a live profile, in whole microseconds like the samples' times. */
uint64_t pt_exporter_clock_origin(void);
