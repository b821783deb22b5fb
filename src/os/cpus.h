/* This machine's CPUs, and how many of them a process may use. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Of uint32_t, ascending and never empty. The caller frees it. */
GArray *pt_cpus_online(void);

/* Those on which any of @tids may run, or the largest cgroup quota among @pids if that is less. 0
 * if all have gone. Runtimes pin each thread to a core of its own, so one thread says too little.
 */
double pt_cpus_usable(const uint32_t *pids, size_t pid_count, const GArray *tids);

#define PT_CGROUP_ROOT "/sys/fs/cgroup"

struct pt_cpu_quota {
    char *folder;
    double cpus;
};

/* The quotas on the groups in @memberships, the text of /proc/PID/cgroup, and on those above them,
 * the tightest first. @root is where cgroups are mounted. The caller unrefs the array. */
GArray *pt_cgroup_quotas(const char *root, const char *memberships);

/* The first of those, in CPUs; INFINITY if there is none. */
double pt_cgroup_quota(const char *root, const char *memberships);

/* For how long its own quota has held back the group in @folder, summed over CPUs. */
uint64_t pt_cgroup_throttled_time(const char *folder);

/* Since boot, on all CPUs: the time that went to a hypervisor or to interrupts. */
uint64_t pt_cpus_stolen_time(void);

/* The value on the first line of @cpuinfo that has @key, or NULL. The caller frees it. */
char *pt_cpuinfo_value(const char *cpuinfo, const char *key);
