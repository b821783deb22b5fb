/* What this machine and this user allow. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "src/base/source.h"

/* The number in /proc/sys/kernel/@name, or @fallback if there is none. */
long pt_system_setting(const char *name, long fallback);

uint64_t pt_system_highest_rate(void); /* samples a second */

/* Since boot, on all CPUs: the time that went to a hypervisor or to interrupts. */
uint64_t pt_system_stolen_time(void);

bool pt_system_has_capability(int capability);
bool pt_system_has_perfmon(void);       /* perf_event_paranoid does not bind us */
bool pt_system_has_shifted_clock(void); /* by a time namespace, which perf events know nothing of */
bool pt_system_has_seccomp_filter(void);

/* Of uint32_t, ascending and never empty. The caller frees it. */
GArray *pt_system_online_cpus(void);

/* Raises the soft limit on @resource to the hard one, and returns it. */
uint64_t pt_system_raise_limit(int resource);

/* How many CPUs' worth of time the processes or threads in @ids may use, by affinity and cgroup
 * quota. Without ids, the whole machine's. */
double pt_system_usable_cpus(const uint32_t *ids, size_t count);

/* The CPU quota that @cgroups, the text of /proc/PID/cgroup, implies for the hierarchies mounted
 * under @root; INFINITY if there is none. */
double pt_system_cpu_quota(const char *root, const char *cgroups);

/* Emits the facts "host", "cpu", "kernel" and "architecture". */
void pt_system_emit_facts(struct pt_sink *sink);
