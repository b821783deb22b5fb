/* One event for each CPU and counter, which a filter keeps to the target. They sample in place of
 * the threads' own events, or where the threads have none. */
#pragma once

#include "counters/perf/thread_events.h"

/* Whether @counters can be sampled so, at a cost to other processes that has a bound. */
bool pt_cpu_wide_suits(const GPtrArray *counters);

/* Opens them disabled, and events->filter with them. */
struct pt_error *pt_cpu_wide_open(struct pt_perf_events *events);

/* Has them sample, or else the threads' own events. A thread that is born meanwhile may copy the
 * former state, so call it again a little later. */
void pt_cpu_wide_use(struct pt_perf_events *events, bool used);

void pt_cpu_wide_close(struct pt_perf_events *events);
