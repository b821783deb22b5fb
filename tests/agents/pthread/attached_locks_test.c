/* Level 2 on workloads that measure their own waiting. */
#include <bpf/bpf.h>
#include <signal.h>
#include <unistd.h>

#include "tests/agents/pthread/traced.h"

#define CONTEND(scene) ARGV(built("tests/agents/pthread/contend"), scene, "30")
#define WAITS(scene) ARGV(built("tests/agents/pthread/waits"), scene)

static void check_scene(const char *const *argv, const char *lock, const char *culprit)
{
    double waited = measured(record_workload(argv), lock);

    check_blame(waited, culprit);
    CHECK_NEAR(lock_total(lock, "lock-blame") / waited, 1, 0.1);
}

TEST(a_holder_that_computes)
{
    check_scene(CONTEND("computes"), "first_lock", ";slow_thread;hold_computing;compute");
    CHECK(folded_percent(folded_of(RECORDING, "lock-wait"), ";quick_thread;pass_first;") >= 90);
}

TEST(a_holder_that_sleeps)
{
    check_scene(CONTEND("sleeps"), "first_lock", ";hold_sleeping;.*sleep");
}

TEST(a_holder_that_unlocks_by_a_tail_call)
{
    check_scene(CONTEND("tail-calls"), "first_lock", ";hold_tail_calling;compute");
}

TEST(two_locks_have_different_culprits)
{
    const char *output = record_workload(CONTEND("two-locks"));
    const char *blame = folded_of(RECORDING, "lock-blame");
    double first = lock_total("first_lock", "lock-blame");
    double second = lock_total("second_lock", "lock-blame");

    CHECK_NEAR(first / measured(output, "first_lock"), 1, 0.1);
    CHECK_NEAR(second / measured(output, "second_lock"), 1, 0.1);
    CHECK_NEAR(folded_sum(blame, ";hold_computing;") / first, 0.95, 0.051);
    CHECK_NEAR(folded_sum(blame, ";hold_second;") / second, 0.95, 0.051);
}

TEST(a_reader_holds_up_writers)
{
    check_scene(CONTEND("reads"), "shared_lock", ";hold_reading;");
}

TEST(waits_that_time_out_are_blamed_without_a_wake)
{
    check_scene(CONTEND("times-out"), "first_lock", ";hold_tried;");
}

TEST(a_cxx_mutex)
{
    needed_program("g++");
    check_scene(ARGV(built("tests/agents/pthread/std_mutex")), "first_lock",
                ";main;hold_computing");
}

TEST(a_rust_mutex_is_told_from_a_condvar_and_a_barrier)
{
    needed_program("rustc");

    double waited =
        measured(record_workload(ARGV(built("tests/agents/pthread/rust_mutex"))), "waited");
    check_blame(waited, ";mutex::hold_computing");
    CHECK_NEAR(lock_total("mutex::LOCK", "lock-wait") / waited, 1, 0.1);
    CHECK(folded_sum(folded_of(RECORDING, "off-cpu"), "Barrier>?::wait") > 0);
}

TEST(and_so_it_is_without_symbols)
{
    needed_program("rustc");

    const char *stripped = scratch("stripped");
    const char *const *strip =
        ARGV(needed_program("strip"), "-o", stripped, built("tests/agents/pthread/rust_mutex"));
    REQUIRE(child_run(strip, NULL)->status == 0);
    check_blame(measured(record_workload(ARGV(stripped)), "waited"), "__libc_start_main");
}

TEST(holds_far_shorter_than_a_sampling_period)
{
    check_blame(measured(record_workload(WAITS("brief")), "waited"), ";hold_briefly");
}

TEST(children_are_followed_and_share_a_lock)
{
    check_blame(measured(record_workload(WAITS("forked")), "waited"), ";forked;hold_in_child;");
}

TEST(rare_waits_keep_their_stack_in_a_flood_of_switches)
{
    double seldom = measured(record_workload(WAITS("flood")), "seldom");
    const char *off_cpu = folded_of(RECORDING, "off-cpu");

    /* It also measures its time on the run queue, so the lower bound is what its partner slept. */
    CHECK(folded_sum(off_cpu, ";seldom;") <= seldom);
    CHECK_THAT(folded_sum(off_cpu, ";seldom;") >= 0.9 * folded_sum(off_cpu, ";answer;usleep"), "%s",
               off_cpu);
    CHECK(folded_sum(off_cpu, ";answer;usleep") >= 0.9 * 30 * 5e6);
    CHECK_EQUAL(folded_sum(folded_of(RECORDING, "lock-wait"), ""), 0);
}

TEST(a_rare_caller_far_up_the_stack_is_not_taken_for_the_usual_one)
{
    const char *output = record_workload(WAITS("deep-flood"));
    const char *off_cpu = folded_of(RECORDING, "off-cpu");
    double often = folded_sum(off_cpu, ";often_far_up;wait_far_down;");
    double seldom = folded_sum(off_cpu, ";seldom_far_up;wait_far_down;");

    CHECK_THAT(often <= measured(output, "often"), "%s%s", output, off_cpu);
    CHECK_THAT(seldom <= measured(output, "seldom"), "%s%s", output, off_cpu);
    /* One such wait in 10 ms gets a stack, and they come at most every 5. The rest are truncated.
     */
    CHECK_THAT(seldom >= 0.4 * folded_sum(off_cpu, ";answer;usleep"), "%s", off_cpu);
    CHECK_THAT(often > 0 && !strstr(off_cpu, "[unknown callers]"), "%s", off_cpu);
}

static void check_told_apart(const char *output)
{
    const char *off_cpu = folded_of(RECORDING, "off-cpu");

    CHECK_THAT(folded_sum(off_cpu, ";hasty;") <= measured(output, "hasty") + 2e6, "%s%s", output,
               off_cpu);
    CHECK_THAT(folded_sum(off_cpu, ";alike;patient;wait_at_depth") > 0, "%s", off_cpu);
}

TEST(a_block_without_a_stack_takes_no_other_callers)
{
    check_told_apart(record_workload(WAITS("alike")));
    CHECK(folded_sum(folded_of(RECORDING, "off-cpu"), ".truncated.;wait_at_depth") > 0);
    check_told_apart(prof_top_output(ARGV("record", "-o", RECORDING, "--agent", "pthread", "--",
                                          built("tests/agents/pthread/waits"), "alike")));
}

static bool is_blamed_after(double seconds)
{
    const char *const *report = ARGV(built("prof-top"), "report", RECORDING, "--format", "folded",
                                     "--metric", "lock-blame", "--from", text("%.3f", seconds));

    g_usleep(200000);
    return strstr(child_stdout(child_run(report, NULL)), ";stuck;");
}

TEST(a_wait_that_outlasts_a_loss_of_records_is_found_again)
{
    need_root();

    struct child *stuck = start_workload(WAITS("stuck")), *flood = start_workload(WAITS("flood"));
    gint64 begin = g_get_monotonic_time();
    struct child *recorder = child_start(ARGV(built("prof-top"), "record", "-o", RECORDING, "-F",
                                              "10000", "-p", text("%d,%d", stuck->pid, flood->pid)),
                                         NULL);

    WAIT_UNTIL(is_blamed_after(0));
    kill(recorder->pid, SIGSTOP);
    CHECK(child_wait(flood) == 0);
    kill(recorder->pid, SIGCONT);

    /* What was owed from before the loss is paid within a second of it. */
    double resumed = (double)(g_get_monotonic_time() - begin) / G_USEC_PER_SEC;
    WAIT_UNTIL(is_blamed_after(resumed + 1.2));
    kill(recorder->pid, SIGINT);
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    CHECK_THAT(!strstr(child_stderr(recorder), "lost 0"), "%s", child_stderr(recorder));
}

TEST(a_launch_in_a_pid_namespace_of_our_own)
{
    need_root();

    struct child *run =
        child_run(ARGV(needed_program("unshare"), "--pid", "--fork", "--mount-proc",
                       built("prof-top"), "record", "-o", RECORDING, "--",
                       built("tests/agents/pthread/contend"), "sleeps-and-tail-calls", "30"),
                  NULL);
    REQUIRE_THAT(run->status == 0, "%s", child_stderr(run));
    check_blame(measured(child_stdout(run), "first_lock"), ";hold_sleeping_tail_calling;");
}

TEST(a_chosen_thread_is_followed_alone)
{
    struct child *target =
        start_workload(ARGV(built("tests/agents/pthread/contend"), "sleeps", "5"));
    struct child *recorder = attach("-t", target);

    REQUIRE(child_wait(target) == 0 && child_wait(recorder) == 0);

    const char *off_cpu = folded_of(RECORDING, "off-cpu");
    CHECK_THAT(folded_sum(off_cpu, ";main;play;") > 0 && !strstr(off_cpu, "_thread;"), "%s",
               off_cpu);
}

static bool map_exists(uint32_t id)
{
    int fd = bpf_map_get_fd_by_id(id);

    return fd >= 0 && close(fd) == 0;
}

TEST(nothing_stays_in_the_kernel_after_a_kill)
{
    struct child *target = start_workload(WAITS("stuck"));
    struct child *recorder = attach("-p", target);
    uint32_t map = map_of_threads(recorder);

    REQUIRE(map_exists(map));
    kill(recorder->pid, SIGKILL);
    WAIT_UNTIL(!map_exists(map));
    CHECK(child_wait(target) == 0);
}
