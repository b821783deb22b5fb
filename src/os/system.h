/* What this machine and this user allow: sysctls, capabilities and limits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The number in /proc/sys/kernel/@name, or @fallback if there is none. */
long pt_system_setting(const char *name, long fallback);

uint64_t pt_system_highest_rate(void); /* samples a second */

bool pt_system_has_capability(int capability);
bool pt_system_has_perfmon(void);       /* perf_event_paranoid does not bind us */
bool pt_system_has_shifted_clock(void); /* by a time namespace, which perf events know nothing of */
bool pt_system_has_seccomp_filter(void);

/* Raises the soft limit on @resource to the hard one, and returns it. */
uint64_t pt_system_raise_limit(int resource);
