/* Reading the system call of a blocked thread. */
#include "agents/pthread/blocked_call.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

static bool is_join_in(pid_t pid, int operation, int expected)
{
    struct pt_blocked_call call;

    REQUIRE(pt_blocked_call_parse(text("%d 0x7f00 0x%x 0x%x 0x0 0x0 0xffffffff 0x7ffc10 0x7f0123\n",
                                       SYS_futex, operation, expected),
                                  &call));
    CHECK(call.sp == 0x7ffc10 && call.pc == 0x7f0123);
    return pt_blocked_call_is_join(&call, pid);
}

static bool is_join(int operation, int expected)
{
    return is_join_in(getpid(), operation, expected);
}

TEST(in_another_pid_namespace_a_join_is_told_by_its_shape)
{
    need_root();

    struct child *container = child_start(
        ARGV(needed_program("unshare"), "--pid", "--fork", "sh", "-c", "echo ready; read line"),
        NULL);
    child_await_output(container, "ready");

    pid_t pid = atoi(file_text(text("/proc/%d/task/%d/children", container->pid, container->pid)));
    CHECK(is_join_in(pid, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 7));
    CHECK(!is_join_in(pid, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0));
}

TEST(a_join_is_told_from_other_futex_waits)
{
    const unsigned shared_rwlock = 3;
    struct pt_blocked_call call;

    CHECK(is_join(FUTEX_WAIT, getpid()));
    CHECK(is_join(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, getpid()));
    CHECK(!is_join(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, shared_rwlock));
    CHECK(!is_join(FUTEX_WAIT_PRIVATE, getpid()));
    CHECK(!is_join(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0));
    CHECK(!is_join(FUTEX_WAIT, 0));
    CHECK(pt_blocked_call_parse("-1 0x10 0x20\n", &call) && call.pc == 0x20);
    CHECK(!pt_blocked_call_parse("running\n", &call));
    CHECK(!pt_blocked_call_parse("202 0x1 ", &call));
    CHECK(!pt_blocked_call_parse("", &call));
}
