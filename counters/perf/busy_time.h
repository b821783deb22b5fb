/* How long each CPU has been at work since its latest sample. A counter that is bound to a CPU
 * stands still while that is idle, but the time for which the kernel says that it ran does not. */
#pragma once

#include <glib.h>

#include "src/base/event.h"

/* The caller unrefs it. */
GArray *pt_busy_time_create(void);

/* Takes each context switch of the whole machine, in the order of its CPU's ring. */
void pt_busy_time_switch(GArray *cpus, const struct pt_event *event);

/* The time that @sample stands for: 0 for a CPU's first, unless a switch has come before it. */
uint64_t pt_busy_time_take(GArray *cpus, const struct pt_event *sample);
