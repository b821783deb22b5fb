/* Which groups get counters, and for how much of the time. The caller holds the model's lock. */
#pragma once

#include "tests/model/event.h"

/* Whether all @events find a counter at once. Some limits hold only when they really run. */
bool model_counters_suffice(const struct model_pmu *pmu, const GPtrArray *events, bool running);

/* To be called when a group is enabled, disabled, or changes its members. */
void model_schedule_update(struct model_group *group);

/* A group that is disabled keeps its last share, for the counts and samples that are still unread.
 */
double model_schedule_share(struct model_group *group);
