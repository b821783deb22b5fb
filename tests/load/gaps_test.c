/* What the whole program says and does when much of a target would go unsampled. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "tests/support/folded.h"

#define TOO_SHORT "threads or processes end before their next sample"

/* A crowd on one CPU is the same on any machine, and spares the others. */
static void keep_to_one_cpu(void)
{
    cpu_set_t allowed, first;
    int cpu = 0;

    sched_getaffinity(0, sizeof allowed, &allowed);
    while (!CPU_ISSET(cpu, &allowed))
        cpu++;
    CPU_ZERO(&first);
    CPU_SET(cpu, &first);
    sched_setaffinity(0, sizeof first, &first);
}

/* What `record` says of the sampler's target. @options and @script are split at spaces. */
static const char *record(const char *options, const char *script, const struct child_options *how)
{
    static int runs;
    g_auto(GStrv) argv =
        g_strsplit(text("%s record -o %d.prof %s %s %s", prof_top(), runs++, options,
                        staged(built("tests/counters/perf/target")), script),
                   " ", 0);
    struct child *child = child_run((const char *const *)argv, how);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    return child_stderr(child);
}

static long number_after(const char *said, const char *label)
{
    const char *place = g_strrstr(said, label);

    REQUIRE_THAT(place, "no '%s' in: %s", label, said);
    return strtol(place + strlen(label), NULL, 10);
}

TEST(with_privileges_a_crowd_of_threads_does_not_starve_the_reader)
{
    struct child_options pinned = {.setup = keep_to_one_cpu};

    need_root();
    struct child *target =
        child_start(ARGV(built("tests/counters/perf/target"), "threads=300", "gate", "spin=3000",
                         "end", "wait=0", "spin=20000", "wait=1", "open", "join"),
                    &pinned);
    child_await_output(target, "waiting 0");
    struct child *recorder = record_process(target->pid, scratch("out.prof"),
                                            ARGV("-e", "cpu-clock", "-F", "4000"), &pinned);
    child_send(target, "\n");
    await_samples(scratch("out.prof"), ";main;", 1);
    child_send(target, "\n");
    child_wait(recorder);

    const char *said = child_stderr(recorder);
    CHECK_THAT(number_after(said, "lost ") < number_after(said, "wrote "), "%s", said);
}

TEST(without_privileges_a_crowd_is_named_as_the_cause_of_the_losses)
{
    const char *said =
        record("-e cpu-clock -F 4000 --", "threads=300 gate spin=3000 end open join",
               &(struct child_options){.unprivileged = true, .setup = keep_to_one_cpu});

    CHECK_CONTAINS(said, "busy threads leave it too little CPU");
    CHECK_CONTAINS(said, "nice -n 19");
    CHECK(!strstr(said, TOO_SHORT));
}

TEST(a_single_loss_at_the_end_of_a_run_gets_the_warning)
{
    struct child *target = child_start(
        ARGV(built("tests/counters/perf/target"), "pin", "wait=0", "spin=200000", "wait=1"), NULL);
    child_await_output(target, "waiting 0");
    struct child *recorder = record_process(target->pid, scratch("out.prof"),
                                            ARGV("-e", "cpu-clock", "-F", "10000"), NULL);

    kill(recorder->pid, SIGSTOP);
    child_send(target, "\n");
    child_await_output(target, "waiting 1");
    child_wait(target);
    kill(recorder->pid, SIGCONT);
    child_wait(recorder);
    CHECK_CONTAINS(child_stderr(recorder), "cannot keep up");
}

TEST(a_library_that_is_replaced_during_a_loss_lends_and_borrows_no_names)
{
    const char *recording = scratch("out.prof");
    struct child *target =
        child_start(ARGV(built("tests/load/swap"), built("tests/workloads/libfirst.so"),
                         built("tests/workloads/libother.so")),
                    NULL);
    child_await_output(target, "ready");
    struct child *recorder =
        record_process(target->pid, recording, ARGV("-e", "cpu-clock", "-F", "10000"), NULL);

    kill(recorder->pid, SIGSTOP);
    child_send(target, "\n");
    child_await_output(target, "swapped");
    CHECK_CONTAINS(child_stdout(target), "in place");
    kill(recorder->pid, SIGCONT);
    await_samples(recording, ";after;plugin_run;other_work", 1);
    child_wait(target);
    child_wait(recorder);

    const char *folded = folded_of(recording, "samples");
    CHECK_THAT(!folded_sum(folded, ";before;.*other_work|;after;.*first_work"), "%s", folded);
    CHECK_THAT(folded_sum(folded, "\\[unknown\\]") > 0, "%s", folded);
}

TEST(short_threads_and_processes_get_a_rate_that_sees_them)
{
    static const char *const scripts[] = {"repeat=40 threads=1 spin=3000 end join end",
                                          "repeat=40 children=1 spin=3000 end join end"};

    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++) {
        const char *said = record("--cpu-wide never -e cpu-clock -F 100 --", scripts[i], NULL);

        CHECK_CONTAINS(said, TOO_SHORT);
        CHECK(number_after(said, ": sampled ") < 50);
        said =
            record(text("--cpu-wide never -e cpu-clock -F %ld --", number_after(said, "with -F ")),
                   scripts[i], NULL);
        CHECK_THAT(number_after(said, ": sampled ") > 50, "%s", said);
    }
}

TEST(with_privileges_short_processes_are_sampled_with_their_stacks)
{
    need_root();
    const char *said =
        record("-e cpu-clock -F 100 --", "repeat=250 children=1 spin=3000 end join end", NULL);

    CHECK_CONTAINS(said, "sampling on every CPU");
    CHECK(!strstr(said, TOO_SHORT));
    CHECK_THAT(number_after(said, ": sampled ") > 50, "%s", said);
    CHECK_THAT(number_after(said, "whole stacks ") > 70, "%s", said);
}

TEST(short_processes_are_also_sampled_inside_a_pid_namespace)
{
    need_root();
    struct child *child =
        child_run(ARGV("unshare", "--pid", "--fork", "--mount-proc", prof_top(), "record", "-o",
                       scratch("out.prof"), "-e", "cpu-clock", "-F", "100", "--cpu-wide", "always",
                       built("tests/counters/perf/target"), "nap=200000", "repeat=150",
                       "children=1", "spin=3000", "end", "join", "end"),
                  NULL);

    REQUIRE_THAT(child->status == 0, "%s", child_stderr(child));
    CHECK_NEAR(number_after(child_stderr(child), ": sampled "), 100, 50);
    CHECK(folded_percent(folded_of(scratch("out.prof"), NULL), ";main;") > 50);
}

TEST(the_signal_engine_gives_the_same_reason)
{
    CHECK_CONTAINS(record("--engine signal -e cpu-clock -F 100 --",
                          "repeat=40 threads=1 spin=3000 end join end", NULL),
                   TOO_SHORT);
}

TEST(events_of_short_processes_get_a_period_that_sees_them)
{
    const char *said =
        record("-e page-faults -c 1000 --", "repeat=20 children=1 touch=200 end join end", NULL);

    CHECK_CONTAINS(said, "many page-faults are not sampled: " TOO_SHORT);
    CHECK_NEAR(number_after(said, "-c "), 60, 40);
}

TEST(a_gap_in_the_kernel_is_not_blamed_on_short_threads)
{
    const char *said =
        record("-e cpu-clock:u --", "repeat=12 threads=1 end join end kernel=200000", NULL);

    CHECK(number_after(said, ": sampled ") < 50);
    CHECK(!strstr(said, TOO_SHORT));
}
