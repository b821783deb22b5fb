/* Finds a form of each event that this kernel accepts, by opening it on ourselves. */
#pragma once

#include "counters/perf/event_attr.h"

/* Settles the privilege levels and precision of each counter in @plan, and appends it to @counters,
 * for g_free. Emits a note for what had to be given up. After a failure @counters may hold some.
 * When counting, one that does not open is no failure, but becomes a refusal in @plan. */
struct pt_error *pt_trial_open(struct pt_plan *plan, const struct pt_sampler_options *options,
                               const struct pt_request *request, GPtrArray *counters,
                               struct pt_sink *sink);
