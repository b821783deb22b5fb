#include "src/os/cpus.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "src/os/sysfs.h"

#define MOST_CPUS 8192
#define FIRST_STOLEN 6 /* irq, softirq and steal, on the first line of /proc/stat */
#define LAST_STOLEN 8

GArray *pt_cpus_online(void)
{
    g_autofree char *list = pt_sysfs_read("/sys/devices/system/cpu", "online");
    GArray *cpus = list && *list ? pt_sysfs_ranges(list, MOST_CPUS - 1) : NULL;

    if (cpus)
        return cpus;

    uint32_t count = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    cpus = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t cpu = 0; cpu < count; cpu++)
        g_array_append_val(cpus, cpu);
    return cpus;
}

/* The number at @index among those that start the file; 0 where there is none, as for "max". */
static double number_in(const char *folder, const char *name, int index)
{
    g_autofree char *text = pt_sysfs_read(folder, name);
    double number = 0;

    for (char *rest = text; rest && index >= 0; index--)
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

double pt_cpus_usable(const uint32_t *pids, size_t pid_count, const GArray *tids)
{
    cpu_set_t all[MOST_CPUS / CPU_SETSIZE] = {0}, one[MOST_CPUS / CPU_SETSIZE];
    double quota = 0;

    for (guint i = 0; i < tids->len; i++) {
        if (sched_getaffinity((pid_t)g_array_index(tids, uint32_t, i), sizeof(one), one) == 0)
            CPU_OR_S(sizeof(all), all, all, one);
    }
    for (size_t i = 0; i < pid_count; i++) {
        g_autofree char *memberships = pt_procfs_read_all(pids[i], 0, "cgroup", NULL);

        quota = fmax(quota, pt_cgroup_quota("/sys/fs/cgroup", memberships ?: ""));
    }
    return fmin(CPU_COUNT_S(sizeof(all), all), quota);
}

uint64_t pt_cpus_stolen_time(void)
{
    g_autofree char *text = pt_sysfs_read("/proc", "stat");
    uint64_t ticks = 0;

    if (!text)
        return 0;

    char *at = strchrnul(text, ' ');
    for (int column = 1; column <= LAST_STOLEN; column++) {
        uint64_t value = strtoull(at, &at, 10);

        ticks += column >= FIRST_STOLEN ? value : 0;
    }
    return ticks * (PT_SECOND / sysconf(_SC_CLK_TCK));
}

char *pt_cpuinfo_value(const char *cpuinfo, const char *key)
{
    const char *line = strstr(cpuinfo, key);
    const char *value = line ? strstr(line, ": ") : NULL;

    return value ? g_strndup(value + 2, strcspn(value + 2, "\n")) : NULL;
}
