/* The system call, which libc does not wrap. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PT_ANY_CPU (-1)
#define PT_ANY_THREAD (-1)

/* A descriptor, or -1 and errno. */
static inline int pt_perf_event_open(const struct perf_event_attr *attr, int tid, int cpu,
                                     int leader_fd)
{
    return (int)syscall(SYS_perf_event_open, attr, tid, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

/* The same for the threads of a control group, whose folder is open as @cgroup_fd. */
static inline int pt_perf_event_open_cgroup(const struct perf_event_attr *attr, int cgroup_fd,
                                            int cpu, int leader_fd)
{
    return (int)syscall(SYS_perf_event_open, attr, cgroup_fd, cpu, leader_fd,
                        PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);
}

/* Opens and closes: 0, or the errno. */
static inline int pt_perf_event_try(const struct perf_event_attr *attr, int tid, int cpu)
{
    int fd = pt_perf_event_open(attr, tid, cpu, -1);

    if (fd < 0)
        return errno;
    close(fd);
    return 0;
}
