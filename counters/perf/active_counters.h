/* From a plan's counters to counters that this kernel is known to accept. */
#pragma once

#include "counters/perf/event_attr.h"
#include "counters/perf/sampler.h"

/*
 * Tries each counter of @plan on ourselves, and settles its privilege levels and precision in the
 * plan. Appends the counters, which g_free frees, to @counters, and emits a note for what had to be
 * given up. After a failure @counters may hold some of them.
 */
struct pt_error *pt_active_counters_negotiate(struct pt_plan *plan,
                                              const struct pt_sampler_options *options,
                                              const struct pt_request *request, GPtrArray *counters,
                                              struct pt_sink *sink);

/* Sets the period or the frequency that was asked for, if any: the counter's own beats -F and -c.
 */
void pt_active_counter_choose_rate(struct pt_active_counter *active,
                                   const struct pt_sampler_options *options);

/* Sets has_followers by what is left in @counters. */
void pt_active_counters_mark_leaders(const GPtrArray *counters);

/* False if one of @counters reads its group, and the kernel cannot do so for inherited events. */
bool pt_active_counters_can_inherit(const GPtrArray *counters, const struct pt_request *request);

/* Whether @counters could need more hardware counters than a CPU has free. */
bool pt_active_counters_may_multiplex(const GPtrArray *counters);

/* Takes the precision that we chose from each silent one. True if they must be opened afresh. */
bool pt_active_counters_lower_precision(const GPtrArray *counters, struct pt_sink *sink);

/* One that cannot follow a thread across a hybrid CPU, or NULL: only the CPU that it is opened on
 * says which kind of core is meant, or its leader is opened once for all kinds. */
const struct pt_active_counter *pt_active_counters_find_cpu_bound(const GPtrArray *counters);

/* The one whose samples carry run time, or NULL. */
const struct pt_active_counter *pt_active_counters_find_timekeeper(const GPtrArray *counters);

struct pt_active_counter *pt_active_counters_find(const GPtrArray *counters, const char *name);

void pt_active_counter_announce(const struct pt_active_counter *active, bool dropped,
                                struct pt_sink *sink);

/* Announces a change, and warns the first time that @active is found silent. */
void pt_active_counter_set_silent(struct pt_active_counter *active, bool silent,
                                  struct pt_sink *sink);

/* Emits @plan's notes, and those of its formulas whose counters are all among @counters. Formulas
 * take their numbers from *next_number. */
void pt_active_counters_announce_plan(const struct pt_plan *plan, const GPtrArray *counters,
                                      uint32_t *next_number, struct pt_sink *sink);

/* Emits the built-in formulas of all @counters, whichever plans they come from. */
void pt_active_counters_announce_ratios(const GPtrArray *counters, uint32_t *next_number,
                                        struct pt_sink *sink);
