/* Which counters a thread can use to interrupt itself. */
#pragma once

#include "counters/live/request.h"
#include "counters/live/sampler.h"

/* Appends @plan's channels, which g_free frees, to @channels, and announces them. With a @refusal
 * of perf events, only a clock can be had. */
struct pt_error *pt_relay_plan(struct pt_plan *plan, const struct pt_sampler_options *options,
                               const struct pt_error *refusal, GPtrArray *channels,
                               struct pt_sink *sink);
