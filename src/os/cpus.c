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

static void add_quotas(GArray *quotas, const char *mount, const char *group, bool unified)
{
    g_autofree char *path = g_strdup(group);

    /* A group outside our cgroup namespace is not under the mount. */
    if (strstr(group, "/.."))
        return;
    if (g_str_equal(path, "/"))
        *path = '\0';
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';

        struct pt_cpu_quota quota = {.folder = g_build_filename(mount, path, NULL)};
        quota.cpus = quota_of(quota.folder, unified);
        if (isfinite(quota.cpus))
            g_array_append_val(quotas, quota);
        else
            g_free(quota.folder);
    }
}

static void clear_quota(void *quota)
{
    g_free(((struct pt_cpu_quota *)quota)->folder);
}

static int tightest_first(const void *left, const void *right)
{
    const struct pt_cpu_quota *a = left;
    const struct pt_cpu_quota *b = right;

    return (a->cpus > b->cpus) - (a->cpus < b->cpus);
}

GArray *pt_cgroup_quotas(const char *root, const char *memberships)
{
    g_auto(GStrv) lines = g_strsplit(memberships, "\n", 0);
    GArray *quotas = g_array_new(false, false, sizeof(struct pt_cpu_quota));

    g_array_set_clear_func(quotas, clear_quota);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) != 3)
            continue;

        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", 0);
        bool unified = !*controllers;
        g_autofree char *mount = g_build_filename(root, unified ? NULL : "cpu", NULL);
        if (unified || g_strv_contains((const char *const *)controllers, "cpu"))
            add_quotas(quotas, mount, fields[2], unified);
    }
    g_array_sort(quotas, tightest_first);
    return quotas;
}

double pt_cgroup_quota(const char *root, const char *memberships)
{
    g_autoptr(GArray) quotas = pt_cgroup_quotas(root, memberships);

    return quotas->len ? g_array_index(quotas, struct pt_cpu_quota, 0).cpus : INFINITY;
}

uint64_t pt_cgroup_throttled_time(const char *folder)
{
    static const char unified[] = "\nthrottled_usec ", legacy[] = "\nthrottled_time ";
    g_autofree char *text = pt_sysfs_read(folder, "cpu.stat");
    const char *line = text ? strstr(text, unified) : NULL;

    if (line)
        return strtoull(line + strlen(unified), NULL, 10) * PT_MICROSECOND;
    line = text ? strstr(text, legacy) : NULL;
    return line ? strtoull(line + strlen(legacy), NULL, 10) : 0;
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

        quota = fmax(quota, pt_cgroup_quota(PT_CGROUP_ROOT, memberships ?: ""));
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
