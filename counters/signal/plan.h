/* Chooses the counters with which each thread of the command interrupts itself. */
#pragma once

#include "counters/perf/active_counters.h"
#include "src/base/signal_protocol.h"

/* After a @refusal of perf events only a clock can be had. Why @plan needs more; or NULL. */
struct pt_error *pt_signal_check_timer_suffices(const struct pt_plan *plan,
                                                const struct pt_error *refusal);

/* Appends @plan's counters, which g_free frees, to @counters, announces them, and fills in the
 * zeroed @settings. @refusal may be NULL. */
struct pt_error *pt_signal_plan(struct pt_plan *plan, const struct pt_sampler_options *options,
                                const struct pt_error *refusal, GPtrArray *counters,
                                struct pt_signal_settings *settings, struct pt_sink *sink);
