/* How long each counter really ran, and the scaling that makes up for the rest. */
#pragma once

#include "counters/perf/thread_events.h"
#include "src/base/source.h"

/* Reads the groups that need hardware counters, emits their PT_EVENT_COUNTER_TIME, and sets the
 * scale for the samples that are drained next. Returns how soon that is worth doing again. */
uint64_t pt_multiplex_measure(struct pt_perf_events *events, struct pt_sink *sink);

/* After a measurement: tells of hardware counters that have run and stayed at zero, and at
 * the end of groups that got no turn in a short run. */
void pt_multiplex_judge_silence(const GPtrArray *counters, bool at_end, struct pt_sink *sink);

/* What makes up for @active having run for only part of the time that it was enabled. */
double pt_multiplex_scale(const struct pt_perf_events *events,
                          const struct pt_active_counter *active, double enabled, double running);

/* The other groups always run: emits that they did for the @cpu_time that the target used. */
void pt_multiplex_report_software(const GPtrArray *counters, uint64_t cpu_time,
                                  struct pt_sink *sink);

/* The run time in which @leader has lately counted @value, or 0 if that is not yet known. */
uint64_t pt_multiplex_time_for(const struct pt_active_counter *leader, uint64_t value);

/* Measures a last time before the counters change, after which their shares will be others. */
void pt_multiplex_forget_shares(struct pt_perf_events *events, struct pt_sink *sink);
