/* Chooses the event whose samples carry the CPU's branch records. */
#pragma once

#include "counters/events/machine.h"

/* Has @plan's cycles take them, or else adds an event that can, with @frequency unless that is 0.
 * Fails where the CPU has none. */
struct pt_error *pt_plan_add_branch_records(const struct pt_machine *machine, struct pt_plan *plan,
                                            uint64_t frequency);
