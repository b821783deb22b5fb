/* The command line: usage, exit statuses, signals, and what happens to a launched command. */
#include <signal.h>
#include <unistd.h>

#include "tests/support/confine.h"
#include "tests/support/folded.h"

#define PROF_TOP(...) ARGV(built("prof-top"), __VA_ARGS__)

static void check_refusal(const char *const *argv, int status, const char *cause)
{
    struct child *child = child_run(argv, NULL);
    const char *message = child_stderr(child);
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

    CHECK_THAT(child->status == status, "status %d: %s", child->status, message);
    CHECK_CONTAINS(lines[0], cause);
    CHECK_THAT(g_strv_length(lines) == 3, "not a cause and a remedy: %s", message);
}

TEST(wrong_usage_exits_2_with_cause_and_remedy)
{
    check_refusal(PROF_TOP("--frobnicate"), 2, "unknown or ambiguous option '--frobnicate'");
    check_refusal(PROF_TOP("-p"), 2, "needs a value");
    check_refusal(PROF_TOP("-t", "redis"), 2, "numeric ids");
    check_refusal(PROF_TOP("-p", ""), 2, "got none");
    check_refusal(PROF_TOP("-d", "1,5", "true"), 2, "takes seconds");
    check_refusal(PROF_TOP("-F", "0", "true"), 2, "above 0");
    check_refusal(PROF_TOP("-F", "99", "-c", "1000", "true"), 2, "only one");
    check_refusal(PROF_TOP("-p", "1", "true"), 2, "exactly one target");
    check_refusal(PROF_TOP("--batch"), 2, "exactly one target");
    check_refusal(PROF_TOP("record", "true"), 2, "-o FILE");
    check_refusal(PROF_TOP("report", "-p", "1", "x"), 2, "does not apply");
    check_refusal(PROF_TOP("diff", "one"), 2, "BEFORE AFTER");
    check_refusal(PROF_TOP("--derive", "x", "true"), 2, "NAME=FORMULA");
}

TEST(nothing_is_launched_or_replaced_when_the_run_cannot_start)
{
    REQUIRE(g_file_set_contents(scratch("out.prof"), "precious", -1, NULL));
    check_refusal(PROF_TOP("record", "-o", "out.prof", "-e", "page-fautls", "touch", "ran"), 2,
                  "page-fautls");
    check_refusal(PROF_TOP("record", "-o", "out.prof", "--derive", "x=cycels*2", "touch", "ran"), 2,
                  "cycels");
    check_refusal(PROF_TOP("record", "-o", "no/folder/out.prof", "touch", "ran"), 1, "no/folder");
    check_refusal(PROF_TOP("record", "-o", "out.prof", "no-such-program"), 1, "cannot run");
    CHECK(access(scratch("ran"), F_OK) != 0);
    CHECK_TEXT(file_text(scratch("out.prof")), "precious");
}

TEST(a_command_keeps_its_options_status_and_signal_dispositions)
{
    const char *script = "grep -E 'SigIgn|SigBlk' /proc/self/status; ulimit -n; echo $0; exit 7";
    const char *alone = child_stdout(child_run(ARGV("sh", "-c", script, "-d"), NULL));
    struct child *batch = child_run(PROF_TOP("sh", "-c", script, "-d"), NULL);

    CHECK_EQUAL(batch->status, 7);
    CHECK_CONTAINS(child_stdout(batch), alone);
    CHECK_EQUAL(child_run(PROF_TOP("sh", "-c", "kill -9 $$"), NULL)->status, 128 + SIGKILL);
}

TEST(two_dashes_launch_a_program_named_like_a_subcommand)
{
    REQUIRE(symlink(needed_program("echo"), scratch("list")) == 0);

    struct child_options on_path = {.env = ARGV(text("PATH=%s", scratch("")))};
    CHECK_CONTAINS(child_stdout(child_run(PROF_TOP("--", "list", "launched"), &on_path)),
                   "launched");
    CHECK_CONTAINS(child_stdout(child_run(PROF_TOP("list", "page-faults"), &on_path)),
                   "works here");
}

static struct child *start_endless(void)
{
    struct child *target = child_start(ARGV(built("tests/workloads/scenes"), "endless"), NULL);

    child_await_output(target, "ready");
    return target;
}

TEST(batch_prints_tables_with_callers_until_interrupted)
{
    struct child *target = start_endless();
    struct child *batch = child_start(PROF_TOP("-p", text("%d", target->pid)), NULL);

    child_await_output(batch, "main > endless > ten > leaf");
    kill(batch->pid, SIGINT);
    CHECK_EQUAL(child_wait(batch), 0);
    CHECK_CONTAINS(child_stdout(batch), "whole stacks");
}

TEST(batch_ends_when_its_reader_does)
{
    struct child *target = start_endless();
    const char *script = text("%s -p %d | head -n 1", built("prof-top"), target->pid);

    CHECK_TEXT(child_stderr(child_run(ARGV("sh", "-c", script), NULL)), "");
    CHECK(!child_has_ended(target));
}

TEST(the_target_outlives_every_way_of_ending_prof_top)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGKILL};
    struct child *target = start_endless();

    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct child *recorder = record_process(target->pid, "out.prof", NULL, NULL);

        kill(recorder->pid, signals[i]);
        CHECK_EQUAL(child_wait(recorder), signals[i] == SIGINT ? 0 : 128 + signals[i]);
        if (signals[i] != SIGKILL)
            CHECK_CONTAINS(child_stderr(recorder), "wrote");
    }
    CHECK_EQUAL(child_wait(target), 0);
    CHECK_TEXT(child_stdout(target), "ready\ndone\n");
}

TEST(a_command_that_outlasts_the_duration_runs_on)
{
    struct child *recorder = child_start(PROF_TOP("record", "-d", "0.2", "-o", "out.prof",
                                                  built("tests/workloads/scenes"), "endless"),
                                         NULL);

    WAIT_UNTIL(child_has_ended(recorder));
    CHECK_CONTAINS(child_stderr(recorder), "runs on as process");
    CHECK_EQUAL(child_wait(recorder), 0);
    WAIT_UNTIL(strstr(child_stdout(recorder), "done"));
}

TEST(a_daemon_is_followed_within_a_duration_and_named_without_one)
{
    const char *scenes = built("tests/workloads/scenes");
    const char *after_parent =
        "exec 3<&0; (while kill -0 $$ && ! grep -q ') Z' /proc/$$/stat; do :; done;"
        " setsid $0 brief <&3 &) 2>/dev/null & exit 5";
    struct child *followed = child_run(
        PROF_TOP("record", "-d", "600", "-o", "out.prof", "sh", "-c", after_parent, scenes), NULL);

    CHECK_EQUAL(followed->status, 5);
    CHECK(folded_sum(folded_of("out.prof", NULL), ";thirty;leaf") > 75e6);
    CHECK(!strstr(child_stderr(followed), "running"));

    struct child *left = child_start(
        PROF_TOP("record", "-o", "out.prof", "sh", "-c", "exec 3<&0; cat <&3 & echo $!"), NULL);
    WAIT_UNTIL(child_has_ended(left));
    CHECK_CONTAINS(child_stderr(left), "were still running");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), text(" %s", child_stdout(left)));
}

TEST(output_that_cannot_be_written_is_a_failure)
{
    CHECK_EQUAL(child_run(ARGV("sh", "-c", "$0 --version >/dev/full", prof_top()), NULL)->status,
                1);
    CHECK_EQUAL(child_run(ARGV("sh", "-c", "$0 --version >&-", prof_top()), NULL)->status, 1);
}

TEST(a_report_never_overwrites_its_input)
{
    prof_top_output(ARGV("record", "-o", "out.prof", "true"));
    check_refusal(PROF_TOP("report", "out.prof", "-o", "./out.prof"), 1, "overwrite its input");
    check_refusal(PROF_TOP("report", "out.prof", "--thread", "nobody"), 2, "no thread");
    check_refusal(PROF_TOP("report", "out.prof", "--from", "100"), 2, "beyond");
}

TEST(doctor_fails_only_for_what_cannot_be_done)
{
    CHECK_CONTAINS(prof_top_output(ARGV("doctor")), "can be sampled");

    struct child *doctor = child_run(PROF_TOP("doctor", "-p", "2147483647"), NULL);
    CHECK_EQUAL(doctor->status, 1);
    CHECK_CONTAINS(child_stdout(doctor), "FAILED");
}

static const char *last_line(const struct child *child)
{
    const char *line = g_strrstr(child_stderr(child), "\n  ");

    REQUIRE(line);
    return line;
}

TEST(under_a_shifted_clock_only_the_signal_engine_samples)
{
    need_root();
    check_refusal(ARGV("unshare", "-fT", "--monotonic=1000", prof_top(), "record", "-o", "out.prof",
                       "--engine", "kernel", "true"),
                  1, "time namespace");

    struct child *child = child_run(ARGV("unshare", "-fT", "--monotonic=1000", prof_top(), "record",
                                         "-o", "out.prof", "touch", "ran"),
                                    NULL);
    CHECK_EQUAL(child->status, 1);
    CHECK(access(scratch("ran"), F_OK) != 0);

    child =
        child_run(ARGV("unshare", "-fT", "--monotonic=1000", "sh", "-c", last_line(child)), NULL);
    CHECK_EQUAL(child->status, 0);
    CHECK_CONTAINS(child_stderr(child), "using the signal engine");
}

TEST(without_perf_events_nothing_is_injected_until_the_printed_line_is_pasted)
{
    const struct child_options confined = {.setup = refuse_perf_events};
    const char *script = "echo \"it's $LD_PRELOAD\" >ran";
    const char *const *const launches[] = {
        PROF_TOP("record", "-o", "a b", "--", "sh", "-c", script),
        PROF_TOP("--batch", "-F99", "sh", "-c", script)};

    for (size_t i = 0; i < G_N_ELEMENTS(launches); i++) {
        struct child *refused = child_run(launches[i], &confined);

        CHECK_EQUAL(refused->status, 1);
        CHECK_CONTAINS(child_stderr(refused), "docker run --cap-add PERFMON");
        CHECK(access(scratch("ran"), F_OK) != 0);
        CHECK_EQUAL(child_run(ARGV("sh", "-c", last_line(refused)), &confined)->status, 0);
        CHECK_CONTAINS(file_text(scratch("ran")), "libprof-top-signal.so");
        unlink(scratch("ran"));
    }
    CHECK(access(scratch("a b"), F_OK) == 0);
}

TEST(the_seen_share_needs_no_clock_in_first_place)
{
    struct child *recorder =
        child_run(PROF_TOP("record", "-o", "out.prof", "-e", "page-faults,cpu-clock",
                           built("tests/workloads/scenes"), "brief"),
                  NULL);

    CHECK_THAT(g_regex_match_simple("sampled ([5-9]\\d|100)% of CPU", child_stderr(recorder), 0, 0),
               "%s", child_stderr(recorder));
}

TEST(a_formula_may_use_elapsed_before_any_call_is_counted)
{
    prof_top_output(ARGV("--batch", "--count-calls", "--derive", "each=elapsed/calls", "--metric",
                         "elapsed", "true"));
    check_refusal(PROF_TOP("--batch", "--derive", "each=elapsed/samples", "true"), 2, "elapsed");
}

TEST(a_file_on_stdin_is_not_counted_twice)
{
    prof_top_output(ARGV("record", "-o", "out.prof", "true"));
    check_refusal(ARGV("sh", "-c", "$0 report out.prof - <out.prof", prof_top()), 2, "given twice");
}
