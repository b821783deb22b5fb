/* Reads the counters themselves: the totals that their samples are held against. */
#pragma once

#include "counters/perf/thread_events.h"

/* What has happened since the counters were last read. */
struct pt_count_interval {
    uint64_t since;
    uint64_t cpu_time; /* that the target used */
    bool has_holes;    /* some thread may have run without events */
};

/* False for a counter whose value is not what its name says. */
bool pt_count_is_meaningful(const struct pt_request *request,
                            const struct pt_active_counter *active);

/* Emits a PT_EVENT_COUNT for each counter, and begins the next @interval. */
void pt_count_report(struct pt_perf_events *events, struct pt_count_interval *interval,
                     struct pt_sink *sink);
