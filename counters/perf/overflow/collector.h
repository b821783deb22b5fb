/* Picks what the overflow program wrote out of one ring's records, and joins it to the sample that
 * follows. Both were written in the same interrupt, so they are neighbours. */
#pragma once

#include <linux/perf_event.h>

#include "counters/perf/overflow/program.h"
#include "src/base/source.h"

struct pt_overflow_collector;

/* Leads the output of @program on @cpu into the ring @ring_fd. @blank is a disabled event whose
 * samples have an identifier, a thread, a time and a CPU. Stack pages and notes go to @sink.
 * Returns NULL and sets errno on failure. */
struct pt_overflow_collector *pt_overflow_collector_create(struct pt_overflow_program *program,
                                                           uint32_t cpu, int ring_fd,
                                                           struct perf_event_attr blank,
                                                           struct pt_sink *sink);
void pt_overflow_collector_destroy(struct pt_overflow_collector *collector); /* NULL is fine */

/* Is shown every record first. True if it was the program's, and needs nothing more. */
bool pt_overflow_collector_take(struct pt_overflow_collector *collector,
                                const struct perf_event_header *record);

/* Is shown every other event. A sample then borrows from the collector until the next call. */
void pt_overflow_collector_join(struct pt_overflow_collector *collector, struct pt_event *event);
