#include "src/os/system.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/os/sysfs.h"

long pt_system_setting(const char *name, long fallback)
{
    g_autofree char *text = pt_sysfs_read("/proc/sys/kernel", name);

    return text && *text ? strtol(text, NULL, 10) : fallback;
}

uint64_t pt_system_highest_rate(void)
{
    return pt_system_setting("perf_event_max_sample_rate", 100000);
}

/* The perf system calls ask for capabilities in the initial user namespace alone. */
static bool in_initial_user_namespace(void)
{
    g_autofree char *map = pt_sysfs_read("/proc/self", "uid_map");

    return !map || !*map || strstr(map, "4294967295");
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
    g_autofree char *offsets = pt_sysfs_read("/proc/self", "timens_offsets");

    return offsets &&
           g_regex_match_simple("^monotonic +(?!0 +0$)\\S", offsets, G_REGEX_MULTILINE, 0);
}

bool pt_system_has_seccomp_filter(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

uint64_t pt_system_raise_limit(int resource)
{
    struct rlimit limit = {0};

    getrlimit(resource, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(resource, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
