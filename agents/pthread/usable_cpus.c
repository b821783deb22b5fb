#include "agents/pthread/usable_cpus.h"

#include <glib.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>

#define MOST_CPUS 8192

/* The number at @index among those that start the file; 0 where there is none, as for "max". */
static double number_in(const char *folder, const char *name, int index)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;
    double number = 0;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return 0;
    for (char *rest = text; index >= 0; index--)
        number = g_ascii_strtod(rest, &rest);
    return number;
}

static double quota_of(const char *folder, bool unified)
{
    double quota = number_in(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);

    if (!(quota > 0))
        return INFINITY;

    double period = number_in(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    return period > 0 ? quota / period : INFINITY;
}

static double tightest_quota(const char *mount, const char *group, bool unified)
{
    g_autofree char *path = g_strdup(group);
    double quota = INFINITY;

    /* A group outside our cgroup namespace is not under the mount. */
    if (strstr(group, "/.."))
        return quota;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';

        g_autofree char *folder = g_build_filename(mount, path, NULL);
        quota = fmin(quota, quota_of(folder, unified));
    }
    return quota;
}

double pt_cgroup_quota(const char *root, const char *memberships)
{
    g_auto(GStrv) lines = g_strsplit(memberships, "\n", 0);
    double quota = INFINITY;

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) != 3)
            continue;

        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", 0);
        bool unified = !*controllers;
        g_autofree char *mount = g_build_filename(root, unified ? NULL : "cpu", NULL);
        if (unified || g_strv_contains((const char *const *)controllers, "cpu"))
            quota = fmin(quota, tightest_quota(mount, fields[2], unified));
    }
    return quota;
}

double pt_usable_cpus(uint32_t pid, const uint32_t *tids, size_t count)
{
    cpu_set_t all[MOST_CPUS / CPU_SETSIZE] = {0}, one[MOST_CPUS / CPU_SETSIZE];
    g_autofree char *path = g_strdup_printf("/proc/%u/cgroup", pid);
    g_autofree char *memberships = NULL;

    for (size_t i = 0; i < count; i++) {
        if (sched_getaffinity((pid_t)tids[i], sizeof(one), one) == 0)
            CPU_OR_S(sizeof(all), all, all, one);
    }
    g_file_get_contents(path, &memberships, NULL, NULL);
    return fmin(CPU_COUNT_S(sizeof(all), all),
                pt_cgroup_quota("/sys/fs/cgroup", memberships ?: ""));
}
