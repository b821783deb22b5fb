/* stat on running processes and threads. */
#include <signal.h>

#include "tests/counters/counting/counted.h"

static struct child *start_workload(const char *const *argv, bool unprivileged)
{
    struct child *target = child_start(argv, &(struct child_options){.unprivileged = unprivileged});

    child_await_output(target, "ready");
    return target;
}

static struct child *attach(const char *const *arguments, bool unprivileged)
{
    struct child *stat =
        stat_start(arguments, &(struct child_options){.unprivileged = unprivileged});

    child_await_output(stat, "prof-top: ");
    REQUIRE_THAT(strstr(child_stderr(stat), "counting"), "%s", child_stderr(stat));
    return stat;
}

static const char *pid_of(const struct child *child)
{
    return text("%d", child->pid);
}

TEST(old_and_new_threads_and_children_are_counted_until_they_end)
{
    const char *writes = watched_writes();

    for (int unprivileged = 0; unprivileged <= 1; unprivileged++) {
        struct child *target = start_workload(ARGV(counted_workload(), "family"), unprivileged);
        const char *twice = text("%d,%d", target->pid, target->pid);
        struct child *stat = attach(ARGV("--per-thread", "-e", writes, "-p", twice), unprivileged);

        child_send(target, "\n");

        json_t *counts = counts_after(stat, 0);
        CHECK_NEAR(count_total(counts, "writes"), 375, 0);
        CHECK_NEAR(thread_total(counts, "writer-20", "writes"), 20, 0);
        CHECK_NEAR(thread_total(counts, "writer-4", "writes"), 4, 0);
        CHECK_NEAR(thread_total(counts, "workload", "writes"), 300, 0); /* the busiest so called */
        CHECK_EQUAL(json_array_size(json_object_get(counts, "threads")), 5);
        CHECK_NO_WARNING(counts);
    }
}

/* While stat is stopped, it cannot give the new thread events of its own. */
TEST(a_thread_that_is_noticed_late_is_marked)
{
    const char *writes = watched_writes();
    struct child *target = start_workload(ARGV(counted_workload(), "lingers-later"), false);
    struct child *stat = attach(ARGV("--per-thread", "-e", writes, "-p", pid_of(target)), false);

    kill(stat->pid, SIGSTOP);
    WAIT_UNTIL(strstr(file_text(text("/proc/%d/stat", stat->pid)), ") T "));
    child_send(target, "\n");
    child_await_output(target, "wrote 0\n");
    child_send(target, "\n");
    child_await_output(target, "wrote 1\n");
    kill(stat->pid, SIGTERM);
    kill(stat->pid, SIGCONT);

    json_t *counts = counts_after(stat, 128 + SIGTERM);
    CHECK_NEAR(thread_total(counts, "[other]", "writes"), 7, 0);
    CHECK(json_is_true(json_object_get(count_entry(counts, "threads", "lingerer-1"), "partial")));
    CHECK(json_is_false(json_object_get(count_entry(counts, "threads", "workload"), "partial")));
}

TEST(no_thread_is_missed_or_counted_twice_while_many_are_born)
{
    const char *writes = watched_writes();

    for (int round = 0; round < 4; round++) {
        struct child *target = start_workload(ARGV(counted_workload(), "swarm"), round % 2);
        struct child *stat =
            attach(ARGV("-e", text("{%s,page-faults},task-clock", writes), "-p", pid_of(target)),
                   round % 2);

        REQUIRE(child_wait(target) == 0);

        json_t *counts = counts_after(stat, 0);
        CHECK_TEXT(child_stdout(target),
                   text("ready\nwriters %.0f\n", count_total(counts, "writes")));
        CHECK_NO_WARNING(counts);
    }
}

TEST(a_chosen_thread_is_counted_alone)
{
    const char *writes = watched_writes();
    struct child *target = start_workload(ARGV(counted_workload(), "family"), false);
    struct child *stat = attach(ARGV("--per-thread", "-e", writes, "-t", pid_of(target)), false);

    child_send(target, "\n");

    json_t *counts = counts_after(stat, 0);
    CHECK_NEAR(count_total(counts, "writes"), 1, 0);
    CHECK_NEAR(thread_total(counts, "workload", "writes"), 1, 0);
    CHECK_EQUAL(json_array_size(json_object_get(counts, "threads")), 1);
}

static unsigned count_intervals(void)
{
    g_auto(GStrv) parts = g_strsplit(file_text(scratch(COUNTS_FILE)), "\"end\"", -1);

    return MAX(g_strv_length(parts), 1) - 1;
}

TEST(intervals_come_as_they_end_and_add_up_until_ctrl_c)
{
    const char *writes = watched_writes();
    struct child *target = child_start(ARGV(counted_workload(), "lingers"), NULL);

    child_await_output(target, "wrote 0");

    struct child *stat = attach(ARGV("-I", "0.01", "-e", writes, "-p", pid_of(target)), false);
    for (int line = 1; line <= 3; line++) {
        child_send(target, "\n");
        child_await_output(target, text("wrote %d", line));

        unsigned before = count_intervals();
        WAIT_UNTIL(count_intervals() >= before + 3);
    }
    kill(stat->pid, SIGINT);

    json_t *counts = counts_after(stat, 0), *intervals = json_object_get(counts, "intervals");
    double sum = 0, elapsed = 0, idle = 0;
    for (size_t i = 0; i < json_array_size(intervals); i++) {
        double part = count_total(json_array_get(intervals, i), "writes");

        CHECK(part <= 7);
        sum += part;
        idle += part == 0;
        elapsed += count_total(json_array_get(intervals, i), "elapsed");
    }
    CHECK_NEAR(sum, 21, 0);
    CHECK(idle >= 3);
    CHECK_NEAR(count_total(counts, "writes"), 21, 0);
    CHECK_NEAR(count_total(counts, "elapsed"), elapsed, 0);
    CHECK(!child_has_ended(target));
}

TEST(cpu_time_is_split_between_user_code_and_the_kernel)
{
    for (int in_kernel = 0; in_kernel <= 1; in_kernel++) {
        struct child *target =
            start_workload(ARGV(counted_workload(), "burns", in_kernel ? "kernel" : "user"), false);
        struct child *stat = attach(ARGV("-p", pid_of(target)), false);

        child_send(target, "\n");
        child_await_output(target, "burnt\nready");
        kill(stat->pid, SIGINT);

        json_t *counts = counts_after(stat, 0);
        double user = count_total(counts, "user-time"), system = count_total(counts, "system-time");
        CHECK(count_total(counts, "task-clock") > 95e6);
        CHECK_NEAR((user + system) / count_total(counts, "task-clock"), 1, 0.1);
        CHECK_THAT((system > user) == in_kernel, "user %.0f, system %.0f", user, system);
    }
}

TEST(a_duration_ends_it_and_the_table_goes_to_stdout)
{
    struct child *target = start_workload(ARGV(counted_workload(), "family"), false);
    struct child *stat =
        child_run(ARGV(built("prof-top"), "stat", "-d", "0.02", "-p", pid_of(target)), NULL);

    CHECK_EQUAL(stat->status, 0);
    CHECK_CONTAINS(child_stdout(stat), "workload family");
    CHECK_CONTAINS(child_stdout(stat), "system-time");
}

TEST(a_closed_pipe_ends_it)
{
    struct child *target = start_workload(ARGV(counted_workload(), "family"), false);
    struct child *shell = child_run(
        ARGV("sh", "-c", text("%s stat -I 0.01 -p %d | head -n 1", built("prof-top"), target->pid)),
        NULL);

    CHECK_CONTAINS(child_stdout(shell), "Seconds");
}

TEST(a_process_that_cannot_be_counted_is_refused)
{
    need_root();
    struct child *target = start_workload(ARGV(counted_workload(), "family"), false);
    struct child *stat =
        stat_start(ARGV("-p", pid_of(target)), &(struct child_options){.unprivileged = true});

    CHECK_EQUAL(child_wait(stat), 1);
    CHECK_CONTAINS(child_stderr(stat), "belongs to another user");

    child_wait(target);
    stat = stat_start(ARGV("-p", pid_of(target)), NULL);
    CHECK_EQUAL(child_wait(stat), 1);
    CHECK_CONTAINS(child_stderr(stat), "has already exited");
}
