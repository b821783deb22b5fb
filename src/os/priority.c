#include "src/os/priority.h"

#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "src/os/sysfs.h"

#define HIGHEST_NICE (-20)
#define RESET_ON_FORK 1 /* the kernel's header for these clashes with libc's */
#define SHORT_SLICE (500 * PT_MICROSECOND)

#define RAISED_NICE (-10)
#define CROWD_PER_CPU 16

struct attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

static bool read_attributes(pid_t tid, struct attributes *attr)
{
    *attr = (struct attributes){0};
    if (syscall(SYS_sched_getattr, tid, attr, sizeof *attr, 0) || attr->policy != SCHED_OTHER)
        return false;
    attr->flags = RESET_ON_FORK;
    return true;
}

static void raise_thread(pid_t tid)
{
    struct attributes attr;
    struct rlimit limit;

    if (!read_attributes(tid, &attr) || attr.nice > 0)
        return;

    int32_t present = attr.nice;
    attr.nice = HIGHEST_NICE;
    if (!syscall(SYS_sched_setattr, tid, &attr, 0) || getrlimit(RLIMIT_NICE, &limit))
        return;
    attr.nice = 20 - (int32_t)MIN(limit.rlim_cur, 40);
    if (attr.nice < present)
        syscall(SYS_sched_setattr, tid, &attr, 0);
}

bool pt_priority_raise(void)
{
    raise_thread(0);
    return getpriority(PRIO_PROCESS, 0) <= RAISED_NICE;
}

void pt_priority_raise_all(void)
{
    g_autoptr(GArray) tids = pt_procfs_threads(getpid());

    for (guint i = 0; i < tids->len; i++)
        raise_thread((pid_t)g_array_index(tids, uint32_t, i));
}

void pt_priority_shorten_slice(void)
{
    struct attributes attr;

    if (!read_attributes(0, &attr))
        return;
    attr.runtime = SHORT_SLICE;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

int pt_load_open(void)
{
    return open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
}

bool pt_cpus_are_crowded(int load_fd)
{
    char text[128] = "";
    cpu_set_t ours;

    if (pread(load_fd, text, sizeof(text) - 1, 0) <= 0)
        return false;

    /* Three averages, then the runnable threads and all threads, with a slash between. */
    *strchrnul(text, '/') = '\0';
    const char *runnable = strrchr(text, ' ');
    long cpus = sched_getaffinity(0, sizeof ours, &ours) ? CPU_SETSIZE : CPU_COUNT(&ours);
    return runnable && strtol(runnable, NULL, 10) > CROWD_PER_CPU * cpus;
}

uint64_t pt_time_waited_for_cpu(void)
{
    g_autoptr(GArray) tids = pt_procfs_threads(getpid());
    uint64_t waited = 0;

    for (guint i = 0; i < tids->len; i++) {
        g_autofree char *name = g_strdup_printf("%u/schedstat", g_array_index(tids, uint32_t, i));
        g_autofree char *text = pt_sysfs_read("/proc/self/task", name);

        waited += text ? strtoull(strchrnul(text, ' '), NULL, 10) : 0;
    }
    return waited;
}
