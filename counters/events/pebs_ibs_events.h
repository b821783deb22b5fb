/* Which events a CPU can sample at the very instruction that caused them. */
#pragma once

#include "counters/events/machine.h"

/* Whether @counter asks for precision, by a modifier or by giving data addresses, and is known to
 * get it on every kind of core. That an event opens proves nothing: from Sandy Bridge to Cascade
 * Lake one without PEBS then never counts, and later CPUs take any event but still skid. */
bool pt_precision_is_known(const struct pt_machine *machine, const struct pt_counter *counter);
