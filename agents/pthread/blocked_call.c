#include "agents/pthread/blocked_call.h"

#include <glib.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/pthread/mutex.h"
#include "src/os/procfs.h"

struct pt_futex_call pt_blocked_call_futex(const struct pt_blocked_call *call)
{
    return (struct pt_futex_call){.address = call->arguments[0],
                                  .operation = (uint32_t)call->arguments[1],
                                  .value = (uint32_t)call->arguments[2],
                                  .number = (int32_t)call->number,
                                  .on_stack = call->arguments[0] - call->sp < PT_FUTEX_NEAR_SP};
}

static bool shares_our_ids(uint32_t pid)
{
    uint64_t theirs = pt_procfs_pid_namespace(pid);

    return theirs && theirs == pt_procfs_pid_namespace(0);
}

/* The kernel clears a thread's id when it exits, and wakes it as a shared futex. So a join is a
 * wait without FUTEX_PRIVATE_FLAG for a word that holds a sibling's id. */
bool pt_blocked_call_is_join(const struct pt_blocked_call *call, uint32_t pid)
{
    uint32_t operation = (uint32_t)call->arguments[1], expected = (uint32_t)call->arguments[2];
    uint32_t command = operation & ~FUTEX_CLOCK_REALTIME;
    char path[64];

    if (call->number != SYS_futex || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET))
        return false;
    g_snprintf(path, sizeof(path), "/proc/%u/task/%u", pid, expected);
    if (access(path, F_OK) == 0)
        return true;
    /* In another PID namespace the id is none of ours, so the shape of the call must do, though a
     * wait for a process-shared rwlock has it too. */
    return operation == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) && !call->arguments[3] &&
           expected > 1 && expected <= FUTEX_TID_MASK && !shares_our_ids(pid);
}

uint64_t pt_blocked_call_owner_address(const struct pt_blocked_call *call)
{
    bool contended =
        call->number == SYS_futex && (uint32_t)call->arguments[2] == PT_MUTEX_CONTENDED;

    return contended ? call->arguments[0] + PT_MUTEX_OWNER_OFFSET : 0;
}

bool pt_blocked_call_has_timeout(const struct pt_blocked_call *call)
{
    return call->number == SYS_futex && call->arguments[3];
}

bool pt_blocked_call_needs_sibling(const struct pt_blocked_call *call)
{
    return call->number == SYS_futex && call->arguments[1] & FUTEX_PRIVATE_FLAG &&
           !call->arguments[3];
}
