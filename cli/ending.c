#include "cli/ending.h"

#include "src/base/spool.h"

#define LONGEST_STALL (2 * PT_SECOND)
#define CHECK_INTERVAL (100 * PT_MILLISECOND)

static _Atomic uint64_t deadline = PT_TIME_END;

sigset_t pt_ending_block_signals(void)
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
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

void pt_ending_set_deadline(uint64_t time)
{
    deadline = time;
}

int pt_ending_take_signal(int ending_signal)
{
    if (ending_signal)
        deadline = 0;
    return ending_signal && ending_signal != SIGINT ? 128 + ending_signal : 0;
}

bool pt_ending_is_due(void)
{
    sigset_t pending;

    sigpending(&pending);
    return pt_now() >= deadline || sigismember(&pending, SIGINT) ||
           sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

bool pt_ending_await_output(int fd)
{
    while (!pt_spool_await(fd, CHECK_INTERVAL)) {
        if (pt_ending_is_due() && pt_spool_stall(fd) > LONGEST_STALL)
            return false;
    }
    return true;
}
