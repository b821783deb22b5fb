/* Level 2 on threads that blocked before it came. It also runs in the guest, which is the older
 * kernel and the other architecture. */
#include <signal.h>

#include "tests/agents/pthread/traced.h"

static bool has_blamed(void)
{
    const char *const *report = ARGV(built("prof-top"), "report", RECORDING, "--format", "folded",
                                     "--metric", "lock-blame");

    g_usleep(200000);
    return strstr(child_stdout(child_run(report, NULL)), ";stuck;");
}

static const char *off_cpu_of(pid_t tid)
{
    return prof_top_output(ARGV("report", RECORDING, "--format", "folded", "--metric", "off-cpu",
                                "--thread", text("%d", tid)));
}

TEST(a_lock_that_is_never_released_is_blamed_and_nothing_else_is_a_lock)
{
    struct child *target = start_workload(ARGV(built("tests/agents/pthread/waits"), "stuck"));
    struct child *recorder = attach("-p", target);

    WAIT_UNTIL(has_blamed());
    kill(recorder->pid, SIGINT);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));

    const char *off_cpu = folded_of(RECORDING, "off-cpu");
    const char *waits = folded_of(RECORDING, "lock-wait");
    for (const char *const *way =
             ARGV("lock", "condition", "barrier", "semaphore", "join", "sleep");
         *way; way++)
        CHECK_THAT(folded_sum(off_cpu, text("^[^[].*;in_%s;", *way)) > 0, "%s: %s", *way, off_cpu);
    CHECK_THAT(folded_percent(waits, ";in_lock;") == 100, "%s", waits);
    /* The holder has been blocked throughout, and a wait cannot have been seen for longer. */
    const char *of_holder = off_cpu_of(target->pid);
    CHECK_THAT(folded_sum(waits, "") <= 1.001 * folded_sum(of_holder, ""), "%s%s", waits,
               of_holder);
    check_blame(lock_total("the_lock", "lock-wait"), "^_start;.*;main;stuck;.*read");
}

TEST(blocks_and_wakes_are_followed_from_a_launch)
{
    need_root();

    const char *output = prof_top_output(
        ARGV("record", "-o", RECORDING, "--", built("tests/agents/pthread/waits"), "forked"));
    check_blame(measured(output, "waited"), "^_start;.*;main;forked;hold_in_child;");
}
