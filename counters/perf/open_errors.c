#include "counters/perf/open_errors.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "counters/perf/event_attr.h"
#include "src/base/text.h"
#include "src/os/procfs.h"
#include "src/os/system.h"

/* The level that applies to us: none does with CAP_PERFMON. */
static long paranoia(void)
{
    return pt_system_has_perfmon() ? -1 : pt_system_setting("perf_event_paranoid", 2);
}

static bool is_denial(int os_errno)
{
    return os_errno == EACCES || os_errno == EPERM;
}

struct pt_error *pt_explain_descriptors(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return pt_error_advise(
        pt_error_create("too few file descriptors: ulimit -n is %ju", (uintmax_t)limit.rlim_cur),
        PT_REMEDY_DESCRIPTORS);
}

struct pt_error *pt_explain_memory(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return pt_error_advise(
        pt_error_create("no locked memory is left for sample buffers: ulimit -l is %ju KiB, and "
                        "this user's perf_event_mlock_kb (%ld KiB per CPU) is used up",
                        (uintmax_t)limit.rlim_cur / 1024,
                        pt_system_setting("perf_event_mlock_kb", 0)),
        "end other profilers, or " PT_REMEDY_MEMORY);
}

static struct pt_error *security_module(const char *what)
{
    return pt_error_advise(
        pt_error_create("a security policy (SELinux, AppArmor or lockdown) forbids sampling %s",
                        what),
        "see which one: sudo dmesg | grep -i -e denied -e lockdown");
}

struct pt_error *pt_explain_access(void)
{
    struct perf_event_attr attr = pt_dummy_event_attr();
    int refusal = pt_perf_event_try(&attr, 0, PT_ANY_CPU);

    if (!refusal && pt_system_has_shifted_clock())
        return pt_error_advise(
            pt_error_create("a time namespace shifts prof-top's clock against that of perf events"),
            "run prof-top outside it, as on the container's host");
    if (!refusal)
        return NULL;
    if (refusal == EMFILE || refusal == ENFILE)
        return pt_explain_descriptors();
    /* Debian and Ubuntu add this level, and CAP_PERFMON does not lift it. */
    long level = pt_system_setting("perf_event_paranoid", 2);
    if (refusal == EACCES && level > 2 && !pt_system_has_capability(CAP_SYS_ADMIN))
        return pt_error_advise(
            pt_error_create("perf_event_paranoid is %ld, which forbids all sampling and counting",
                            level),
            "run with sudo, or allow users their own processes: "
            "sudo sysctl kernel.perf_event_paranoid=2");
    /* The kernel itself would answer a null pointer with EFAULT. */
    if (pt_system_has_seccomp_filter() && pt_perf_event_try(NULL, 0, PT_ANY_CPU) != EFAULT)
        return pt_error_advise(pt_error_create("a seccomp filter blocks perf_event_open, as "
                                               "containers do by default"),
                               "start the container with: docker run --cap-add PERFMON "
                               "(or --security-opt seccomp=unconfined)");
    if (is_denial(refusal))
        return security_module("anything");
    return pt_error_advise(pt_error_from_errno(refusal, "this kernel offers no perf events"),
                           "boot one that has them: grep CONFIG_PERF_EVENTS /boot/config-*");
}

static struct pt_error *forbidden_target(uint32_t id)
{
    struct pt_task_status status;

    if (pt_procfs_status(id, 0, &status) && status.real_user != getuid()) {
        const struct passwd *user = getpwuid(status.real_user);
        g_autofree char *name =
            user ? pt_text_printable(user->pw_name) : g_strdup_printf("uid %u", status.real_user);

        return pt_error_advise(pt_error_create("process %u belongs to another user (%s)", id, name),
                               "run the same command as that user, or with sudo");
    }
    return pt_error_advise(pt_error_create("process %u is not dumpable: it changed its "
                                           "credentials, or asked not to be inspected",
                                           id),
                           "run the same command with sudo");
}

static struct pt_error *missing_target(uint32_t id)
{
    return pt_error_advise(pt_error_create("no such process or thread: %u", id),
                           "look its number up with pgrep -a NAME, or give -p the name");
}

struct pt_error *pt_explain_target(uint32_t id)
{
    struct pt_task_stat stat;

    if (!pt_procfs_stat(id, 0, &stat))
        return missing_target(id);
    if (stat.exiting && stat.thread_count <= 1)
        return pt_error_advise(pt_error_create("process %u has already exited", id),
                               "profile a program from its start with: prof-top -- COMMAND");

    /* Samples are of no use without the mappings, which take more than CAP_PERFMON to read. */
    char start[2];
    if (pt_procfs_read(id, 0, "maps", start, sizeof start) < 0 && is_denial(errno))
        return forbidden_target(id);
    return NULL;
}

struct pt_error *pt_open_cgroup(const char *folder, int *fd)
{
    *fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return pt_error_from_errno(errno, "cannot open the control group %s", folder);

    struct perf_event_attr dummy = pt_dummy_event_attr();
    int event = pt_perf_event_open_cgroup(&dummy, *fd, sched_getcpu(), -1);
    int refusal = errno;

    if (event >= 0) {
        close(event);
        return NULL;
    }
    close(*fd);
    if (is_denial(refusal))
        return pt_error_advise(
            pt_error_create("cannot measure a control group: perf_event_paranoid is %ld",
                            paranoia()),
            "run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=0");
    if (refusal == ENOENT)
        return pt_error_advise(
            pt_error_create("perf events are not enabled for the control group %s", folder),
            "enable any controller, which brings them along: "
            "echo +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control");
    return pt_error_advise(
        pt_error_from_errno(refusal, "this kernel cannot measure that control group"),
        "use a kernel with CONFIG_CGROUP_PERF, or name the group's processes with -p");
}

static struct pt_error *denial(const struct perf_event_attr *attr, const char *name, int tid)
{
    struct perf_event_attr dummy = pt_dummy_event_attr();
    const char *verb = attr->sample_period ? "sample" : "count";
    long level = paranoia();

    if (tid == PT_ANY_THREAD && level > 0)
        return pt_error_advise(
            pt_error_create("cannot %s the whole machine: perf_event_paranoid is %ld", verb, level),
            "run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=0");
    if (!attr->exclude_kernel && level > 1)
        return pt_error_advise(
            pt_error_create("cannot %s %s in the kernel: perf_event_paranoid is %ld", verb, name,
                            level),
            PT_REMEDY_KERNEL);
    if (tid > 0 && is_denial(pt_perf_event_try(&dummy, tid, PT_ANY_CPU)))
        return forbidden_target(tid);
    if (level >= 0)
        return pt_error_advise(pt_error_create("%s is for privileged users only", name),
                               "run the same command with sudo");
    return security_module(name);
}

static bool opens_at_all_levels(struct perf_event_attr attr)
{
    attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = 0;
    return !pt_perf_event_try(&attr, 0, PT_ANY_CPU);
}

static struct pt_error *unsupported(int os_errno, const struct perf_event_attr *attr,
                                    const char *name)
{
    struct perf_event_attr counting = *attr;

    if (attr->type == PERF_TYPE_BREAKPOINT)
        return pt_error_advise(pt_error_create("this CPU cannot set the breakpoint %s", name),
                               "watch 1, 2, 4 or 8 aligned bytes for w or rw: -e mem:0xADDR/4:w");
    if ((attr->exclude_user || attr->exclude_kernel) && opens_at_all_levels(*attr))
        return pt_error_advise(pt_error_create("%s cannot tell user code from the kernel", name),
                               "leave out the modifiers u and k");
    counting.precise_ip = 0;
    if (attr->precise_ip && !pt_perf_event_try(&counting, 0, PT_ANY_CPU))
        return pt_error_advise(pt_error_create("this CPU cannot sample %s that precisely", name),
                               "write :P for the best precision that it has, or leave it out");
    counting.sample_period = 0;
    counting.freq = 0;
    if (attr->sample_period && !pt_perf_event_try(&counting, 0, PT_ANY_CPU))
        return pt_error_advise(pt_error_create("this CPU can count %s but not sample it", name),
                               "read it in a group: -e '{cpu-clock,%s}:S'", name);
    return pt_error_advise(
        pt_error_create("this CPU lacks the event %s%s", name,
                        os_errno == ENOENT ? " (virtual machines often hide the counters)" : ""),
        "see which events work here: prof-top list");
}

struct pt_error *pt_explain_refusal(int os_errno, const struct perf_event_attr *attr,
                                    const char *name, int tid)
{
    switch (os_errno) {
    case EACCES:
    case EPERM:
        return denial(attr, name, tid);
    case ESRCH:
        return missing_target(tid);
    case EMFILE:
    case ENFILE:
        return pt_explain_descriptors();
    case ENOMEM:
        return pt_explain_memory();
    case ENOSPC:
        return pt_error_advise(pt_error_create("no breakpoint slot is left for %s", name),
                               "watch fewer addresses (most CPUs have 4 slots), and detach any "
                               "debugger: grep TracerPid /proc/PID/status");
    case EBUSY:
        return pt_error_advise(pt_error_create("another program holds the counter for %s", name),
                               "end that profiler, or sample by timer: -e cpu-clock");
    case ENOENT:
    case ENODEV:
    case EINVAL:
    case EOPNOTSUPP:
        return unsupported(os_errno, attr, name);
    default:
        return pt_error_advise(pt_error_from_errno(os_errno, "cannot open the event %s", name),
                               "check this machine with: prof-top doctor");
    }
}
