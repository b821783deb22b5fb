/* Which counters a thread can use to interrupt itself. */
#pragma once

#include "counters/perf/event_attr.h"
#include "counters/perf/sampler.h"

/* Appends @plan's counters, which g_free frees, to @counters, and announces them. With a @refusal
 * of perf events, only a clock can be had. */
struct pt_error *pt_relay_plan(struct pt_plan *plan, const struct pt_sampler_options *options,
                               const struct pt_error *refusal, GPtrArray *counters,
                               struct pt_sink *sink);
