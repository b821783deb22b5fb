#include "counters/live/system.h"

#include <linux/capability.h>
#include <math.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "counters/events/machine.h"
#include "counters/events/sysfs.h"
#include "counters/live/emit.h"

#include "src/base/clock.h"

#define MAX_CPUS 8192

/* "" if the file cannot be read. */
static char *read_text(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

long pt_system_setting(const char *name, long fallback)
{
    g_autofree char *text = read_text("/proc/sys/kernel", name);

    return *text ? strtol(text, NULL, 10) : fallback;
}

uint64_t pt_system_highest_rate(void)
{
    return pt_system_setting("perf_event_max_sample_rate", 100000);
}

/* The perf system calls ask for capabilities in the initial user namespace alone. */
static bool in_initial_user_namespace(void)
{
    g_autofree char *map = read_text("/proc/self", "uid_map");

    return !*map || strstr(map, "4294967295");
}

uint64_t pt_system_stolen_time(void)
{
    enum {
        FIRST_STOLEN = 6,
        LAST_STOLEN = 8
    }; /* irq, softirq and steal, on the first line */
    g_autofree char *text = NULL;
    uint64_t ticks = 0;

    if (!g_file_get_contents("/proc/stat", &text, NULL, NULL))
        return 0;

    char *at = strchrnul(text, ' ');
    for (int column = 1; column <= LAST_STOLEN; column++) {
        uint64_t value = strtoull(at, &at, 10);

        ticks += column >= FIRST_STOLEN ? value : 0;
    }
    return ticks * (PT_SECOND / sysconf(_SC_CLK_TCK));
}

bool pt_system_has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & 1U << (capability & 31) &&
           in_initial_user_namespace();
}

bool pt_system_has_perfmon(void)
{
    return pt_system_has_capability(CAP_PERFMON) || pt_system_has_capability(CAP_SYS_ADMIN);
}

bool pt_system_has_shifted_clock(void)
{
    g_autofree char *offsets = read_text("/proc/self", "timens_offsets");

    return g_regex_match_simple("^monotonic +(?!0 +0$)\\S", offsets, G_REGEX_MULTILINE, 0);
}

bool pt_system_has_seccomp_filter(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

GArray *pt_system_online_cpus(void)
{
    g_autofree char *list = read_text("/sys/devices/system/cpu", "online");
    GArray *cpus = *g_strstrip(list) ? pt_sysfs_ranges(list, MAX_CPUS - 1) : NULL;

    if (cpus)
        return cpus;

    uint32_t count = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    cpus = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t cpu = 0; cpu < count; cpu++)
        g_array_append_val(cpus, cpu);
    return cpus;
}

uint64_t pt_system_raise_limit(int resource)
{
    struct rlimit limit = {0};

    getrlimit(resource, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(resource, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

static double folder_quota(const char *folder, bool unified)
{
    g_autofree char *quota = read_text(folder, unified ? "cpu.max" : "cpu.cfs_quota_us");
    g_autofree char *period = unified ? NULL : read_text(folder, "cpu.cfs_period_us");
    char *rest;
    double allowed = g_ascii_strtod(quota, &rest);
    double every = g_ascii_strtod(unified ? rest : period, NULL);

    return allowed > 0 && every > 0 ? allowed / every : INFINITY;
}

/* A group is bound by the quota of each group above it. */
static double hierarchy_quota(const char *mount, char *group, bool unified)
{
    double quota = INFINITY;

    for (;;) {
        g_autofree char *folder = g_build_filename(mount, group, NULL);
        char *slash = strrchr(group, '/');

        quota = fmin(quota, folder_quota(folder, unified));
        if (!slash)
            return quota;
        *slash = '\0';
    }
}

double pt_system_cpu_quota(const char *root, const char *cgroups)
{
    g_auto(GStrv) lines = g_strsplit(cgroups, "\n", -1);
    double quota = INFINITY;

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) != 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
        g_autofree char *mount = g_build_filename(root, fields[1], NULL);
        bool unified = !*fields[1];

        if (unified || g_strv_contains((const char *const *)controllers, "cpu"))
            quota = fmin(quota, hierarchy_quota(mount, fields[2], unified));
    }
    return quota;
}

/* Runtimes pin each thread to a core of its own, so one thread's mask says too little. */
static void add_affinities(const char *process_folder, cpu_set_t *all, size_t size)
{
    g_autofree char *path = g_build_filename(process_folder, "task", NULL);
    g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
    g_autofree cpu_set_t *one = g_malloc0(size);

    for (const char *name; tasks && (name = g_dir_read_name(tasks));)
        if (sched_getaffinity((pid_t)strtol(name, NULL, 10), size, one) == 0)
            CPU_OR_S(size, all, all, one);
}

double pt_system_usable_cpus(const uint32_t *ids, size_t count)
{
    g_autoptr(GArray) online = pt_system_online_cpus();
    size_t size = CPU_ALLOC_SIZE(MAX_CPUS);
    g_autofree cpu_set_t *allowed = g_malloc0(size);
    double quota = 0;

    for (size_t i = 0; i < count; i++) {
        g_autofree char *folder = g_strdup_printf("/proc/%u", ids[i]);
        g_autofree char *cgroups = read_text(folder, "cgroup");

        add_affinities(folder, allowed, size);
        quota = fmax(quota, pt_system_cpu_quota("/sys/fs/cgroup", cgroups));
    }
    int by_affinity = CPU_COUNT_S(size, allowed);
    return by_affinity ? fmin(by_affinity, quota) : online->len;
}

static char *cpu_model(void)
{
    g_autofree char *cpuinfo = read_text("/proc", "cpuinfo");
    g_autofree char *implementer = pt_cpuinfo_value(cpuinfo, "CPU implementer");
    g_autofree char *part = pt_cpuinfo_value(cpuinfo, "CPU part");

    if (implementer && part)
        return g_strdup_printf("Arm implementer %s, part %s", implementer, part);
    return pt_cpuinfo_value(cpuinfo, "model name");
}

void pt_system_emit_facts(struct pt_sink *sink)
{
    struct utsname names = {0};
    g_autofree char *model = cpu_model();

    uname(&names);
    pt_emit_fact(sink, "host", names.nodename);
    pt_emit_fact(sink, "cpu", model ? model : "unknown");
    pt_emit_fact(sink, "kernel", names.release);
    pt_emit_fact(sink, "architecture", names.machine);
}
