#include "agents/pthread/call_reason.h"

#include <glib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

bool pt_call_takes_descriptor(long number)
{
    return number == SYS_read || number == SYS_readv || number == SYS_write ||
           number == SYS_writev || number == SYS_sendfile;
}

bool pt_call_takes_poll_list(long number)
{
#ifdef SYS_poll
    if (number == SYS_poll)
        return true;
#endif
    return number == SYS_ppoll;
}

enum pt_wait_reason pt_call_reason(long number, enum pt_wait_reason descriptor)
{
    if (pt_call_takes_descriptor(number))
        return descriptor ?: PT_WAIT_IO;
    if (pt_call_takes_poll_list(number))
        return descriptor ?: PT_WAIT_POLL;

    switch (number) {
#ifdef __x86_64__
    case SYS_pause:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return PT_WAIT_SLEEP;
#ifdef __x86_64__
    case SYS_vfork:
#endif
    case SYS_wait4:
    case SYS_waitid:
        return PT_WAIT_JOIN;
    case SYS_semop:
    case SYS_semtimedop:
        return PT_WAIT_SEMAPHORE;
    case SYS_tee:
    case SYS_vmsplice:
        return PT_WAIT_PIPE;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return PT_WAIT_SOCKET;
    case SYS_pread64:
    case SYS_preadv:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_copy_file_range:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync:
    case SYS_syncfs:
    case SYS_sync_file_range:
    case SYS_msync:
    case SYS_fallocate:
    case SYS_ftruncate:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64:
    case SYS_mkdirat:
    case SYS_unlinkat:
    case SYS_renameat2:
    case SYS_io_getevents:
        return PT_WAIT_FILE;
#ifdef __x86_64__
    case SYS_select:
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_pselect6:
    case SYS_epoll_pwait:
        return PT_WAIT_POLL;
    case SYS_splice:
    case SYS_io_uring_enter:
        return PT_WAIT_IO;
    default:
        return PT_WAIT_UNKNOWN;
    }
}

enum pt_wait_reason pt_descriptor_reason_of_mode(uint32_t mode)
{
    return !(mode & S_IFMT) ? PT_WAIT_UNKNOWN
           : S_ISFIFO(mode) ? PT_WAIT_PIPE
           : S_ISSOCK(mode) ? PT_WAIT_SOCKET
                            : PT_WAIT_FILE;
}

enum pt_wait_reason pt_descriptor_reason_of_link(const char *link)
{
    return g_str_has_prefix(link, "pipe:")     ? PT_WAIT_PIPE
           : g_str_has_prefix(link, "socket:") ? PT_WAIT_SOCKET
           : *link == '/'                      ? PT_WAIT_FILE
                                               : PT_WAIT_UNKNOWN;
}

enum pt_wait_reason pt_wchan_reason(const char *place)
{
    /* Parts of names, which change between kernels. The first that matches counts. */
    static const struct {
        const char *part;
        enum pt_wait_reason reason;
    } places[] = {
        {"futex", PT_WAIT_FUTEX},
        {"signal_stop", PT_WAIT_STOPPED},
        {"ptrace_stop", PT_WAIT_STOPPED},
        {"nanosleep", PT_WAIT_SLEEP},
        {"pause", PT_WAIT_SLEEP},
        {"sigsuspend", PT_WAIT_SLEEP},
        {"sigtimedwait", PT_WAIT_SLEEP},
        {"do_wait_intr", PT_WAIT_IO},
        {"do_wait", PT_WAIT_JOIN},
        {"kernel_clone", PT_WAIT_JOIN},
        {"vfork", PT_WAIT_JOIN},
        {"pipe", PT_WAIT_PIPE},
        {"poll", PT_WAIT_POLL},
        {"select", PT_WAIT_POLL},
        {"sock", PT_WAIT_SOCKET},
        {"sk_wait", PT_WAIT_SOCKET},
        {"sk_stream", PT_WAIT_SOCKET},
        {"unix_", PT_WAIT_SOCKET},
        {"inet_", PT_WAIT_SOCKET},
        {"packets", PT_WAIT_SOCKET},
        {"tty", PT_WAIT_FILE},
        {"folio", PT_WAIT_FILE},
        {"on_page", PT_WAIT_FILE},
        {"buffer", PT_WAIT_FILE},
        {"bio_", PT_WAIT_FILE},
        {"rq_qos", PT_WAIT_FILE},
        {"jbd2", PT_WAIT_FILE},
        {"dirty_pages", PT_WAIT_FILE},
        {"locks_lock", PT_WAIT_FILE},
        {"woken", PT_WAIT_IO},
        {"io_", PT_WAIT_IO},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (strstr(place, places[i].part))
            return places[i].reason;
    }
    return PT_WAIT_OTHER;
}
