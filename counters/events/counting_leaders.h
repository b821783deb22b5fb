/* Groups whose leader may only count: Intel's slots, and mem-loads-aux. */
#pragma once

#include "counters/events/machine.h"

/* Whether @attr selects a top-down share that Intel's big cores derive from slots. */
bool pt_attr_is_slots_metric(const struct pt_machine *machine, const struct perf_event_attr *attr);

/* Marks the members of such groups that cannot sample, and adds cycles where none can. */
struct pt_error *pt_plan_mark_counting_leaders(const struct pt_machine *machine,
                                               struct pt_plan *plan);
