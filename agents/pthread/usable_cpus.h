/* How many CPUs a process may use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Those on which any of @tids may run, or its cgroup's quota if that is less. 0 if all are gone. */
double pt_usable_cpus(uint32_t pid, const uint32_t *tids, size_t count);

/* The tightest CPU quota on the groups in @memberships, the text of /proc/PID/cgroup, and on those
 * above them. @root is where cgroups are mounted. INFINITY if there is none. */
double pt_cgroup_quota(const char *root, const char *memberships);
