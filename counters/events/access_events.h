/* Chooses the events in which the CPU reports loads and stores: Intel's PEBS and AMD's IBS. */
#pragma once

#include "counters/events/machine.h"

/* Has those that are in @plan give latencies and levels too. If there are none it adds optional
 * ones, with @frequency unless that is 0, or else a note on why it cannot. */
void pt_plan_add_access_events(const struct pt_machine *machine, struct pt_plan *plan,
                               uint64_t frequency);
