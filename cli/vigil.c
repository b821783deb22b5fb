#include "cli/vigil.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "src/base/clock.h"

static sigset_t awaited_signals(void)
{
    struct sigaction hang_up;
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* Under nohup it is ignored, and blocking it would undo that. */
    if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

static struct timespec time_until(uint64_t time)
{
    uint64_t now = pt_now();
    uint64_t left = time - MIN(time, now);

    return (struct timespec){(time_t)(left / PT_SECOND), (long)(left % PT_SECOND)};
}

static bool command_has_ended(const struct pt_run *run)
{
    return run->launch && pt_launch_poll(run->launch).ended;
}

/* Returns a signal that asks for the end, or 0. */
static int wait_until(const struct pt_run *run, int signal_fd, uint64_t time)
{
    struct pollfd fds[] = {{.fd = signal_fd, .events = POLLIN},
                           {.fd = pt_pipeline_end_fd(run->pipeline), .events = POLLIN}};
    struct timespec timeout = time_until(time);
    struct signalfd_siginfo info;

    ppoll(fds, G_N_ELEMENTS(fds), &timeout, NULL);
    if (read(signal_fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
        return 0;
    return (int)info.ssi_signo;
}

struct pt_error *pt_vigil_keep(struct pt_run *run, pt_tick_fn *tick, void *user, int *ending_signal)
{
    sigset_t signals = awaited_signals();
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pt_error *error = NULL;

    if (signal_fd < 0)
        return pt_error_advise(pt_error_from_errno(errno, "cannot await signals"),
                               "raise ulimit -n");
    /* They stay blocked, so that a second Ctrl-C cannot cut the recording's end off. */
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    for (uint64_t next = 0; !error && !*ending_signal && pt_now() < run->deadline &&
                            !command_has_ended(run) && !pt_run_has_ended(run);) {
        if (pt_now() < next) {
            *ending_signal = wait_until(run, signal_fd, MIN(next, run->deadline));
            continue;
        }
        next = pt_now() + PT_SECOND;
        pt_run_tidy(run);
        error = tick(run, user, &next);
    }
    close(signal_fd);

    struct pt_error *stop_error = pt_run_stop(run);
    /* The last events of a command can come a moment before its status. */
    if (!*ending_signal && !error && pt_now() < run->deadline)
        pt_vigil_await_command(run, PT_TIME_END);
    else if (*ending_signal == SIGINT)
        pt_vigil_await_command(run, PT_SECOND / 2);
    return pt_error_first(error, stop_error);
}

void pt_vigil_await_command(struct pt_run *run, uint64_t timeout)
{
    sigset_t signals = awaited_signals();
    uint64_t deadline = pt_now() + MIN(timeout, PT_TIME_END / 2);

    while (run->launch && !command_has_ended(run) && pt_now() < deadline) {
        struct timespec left = time_until(deadline);
        int received = sigtimedwait(&signals, NULL, &left);

        if (received > 0 && received != SIGCHLD)
            return;
    }
}

int pt_status_after_signal(int ending_signal)
{
    return ending_signal && ending_signal != SIGINT ? 128 + ending_signal : 0;
}
