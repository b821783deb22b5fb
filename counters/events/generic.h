/* Names for the kernel's generic events, for files that give only their numbers. */
#pragma once

#include <linux/perf_event.h>

/* Such as "cycles" or "LLC-load-misses", without modifiers; NULL for an event that is not generic.
 * The caller frees it. */
char *pt_generic_name(const struct perf_event_attr *attr);
