/* Finds a control group by its path or its systemd unit, and lists its processes. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "src/base/error.h"

/* Where the hierarchy that perf events go by is mounted, according to @mounts, the text of
 * /proc/self/mounts; or NULL. The caller frees it. */
char *pt_cgroup_hierarchy(const char *mounts);

/* @name is a group's folder, its path below @hierarchy, or a unit such as nginx or nginx.service.
 * The caller frees *folder. */
struct pt_error *pt_cgroup_find_in(const char *hierarchy, const char *name, char **folder);
struct pt_error *pt_cgroup_find(const char *name, char **folder); /* in this machine's */

/* The pids in @folder and in the groups below it, as uint32_t. The caller unrefs the array. */
GArray *pt_cgroup_processes(const char *folder);
