#include "cli/await_end.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/ending.h"
#include "cli/message.h"
#include "cli/still_running.h"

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

/* A daemon may never end, so descendants are followed past the command only within a duration. */
static bool is_over(const struct pt_run *run)
{
    return pt_now() >= run->deadline || pt_run_has_ended(run) ||
           (!run->options->duration && command_has_ended(run));
}

/* True once, a second after the first call, whose time it keeps in *first. */
static bool is_second_later(uint64_t *first)
{
    *first = *first ?: pt_now();
    if (*first == PT_TIME_END || pt_now() < *first + PT_SECOND)
        return false;
    *first = PT_TIME_END;
    return true;
}

struct pt_error *pt_await_end(struct pt_run *run, pt_tick_fn *tick, void *user, int *ending_signal)
{
    sigset_t signals = pt_ending_block_signals();
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    struct pt_error *error = NULL;

    if (signal_fd < 0)
        return pt_error_advise(pt_error_from_errno(errno, "cannot await signals"),
                               "raise ulimit -n");

    uint64_t command_end = 0;
    for (uint64_t next = 0; !error && !*ending_signal && !is_over(run);) {
        if (pt_now() < next) {
            *ending_signal = wait_until(run, signal_fd, MIN(next, run->deadline));
            continue;
        }
        next = pt_now() + PT_SECOND;
        if (command_has_ended(run) && is_second_later(&command_end))
            pt_say("%s has ended; following its descendants until they or -d end",
                   run->options->operands[0]);
        pt_run_tidy(run);
        error = tick ? tick(run, user, &next) : NULL;
    }
    close(signal_fd);

    struct pt_error *stop_error = pt_run_stop(run);
    if (!run->options->duration && !*ending_signal && command_has_ended(run))
        pt_note_still_running(run);
    /* The last events of a command can come a moment before its status. */
    if (!*ending_signal && !error && pt_now() < run->deadline)
        pt_await_command(run->launch, run->deadline);
    pt_await_interrupted_command(run->launch, *ending_signal);
    return pt_error_first(error, stop_error);
}

void pt_await_command(const struct pt_launch *launch, uint64_t deadline)
{
    sigset_t signals = pt_ending_block_signals();

    while (launch && !pt_launch_poll(launch).ended && pt_now() < deadline) {
        struct timespec left = time_until(MIN(deadline, PT_TIME_END / 2));
        int received = sigtimedwait(&signals, NULL, &left);

        if (received > 0 && received != SIGCHLD) {
            pt_ending_take_signal(received);
            return;
        }
    }
}

void pt_await_interrupted_command(const struct pt_launch *launch, int ending_signal)
{
    if (ending_signal == SIGINT)
        pt_await_command(launch, pt_now() + PT_SECOND / 2);
}
