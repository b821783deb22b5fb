/* Names for the kernel's generic events, for files that give only their numbers. */
#pragma once

#include "counters/events/machine.h"

/* Such as "cycles" or "LLC-load-misses", without modifiers; NULL for an event that is not generic.
 * The caller frees it. */
char *pt_generic_name(const struct perf_event_attr *attr);

/* What @attr really counts, if it is a generic event whose name misleads on @machine; or NULL. */
const char *pt_generic_true_meaning(const struct pt_machine *machine,
                                    const struct perf_event_attr *attr);
