/* The critical path of real jobs, from the kernel's wake-ups to the reports. */
#include <sched.h>

#include "tests/support/folded.h"
#include "tests/tui/terminal.h"

static double milliseconds_of(const char *output, const char *stage)
{
    const char *line = strstr(output, text("%s ", stage));

    REQUIRE_THAT(line, "no %s in %s", stage, output);
    return g_ascii_strtod(line + strlen(stage), NULL);
}

/* A sleeper's timer then always lands on another of the job's processes. */
static void keep_to_one_cpu(void)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
}

static const char *path_of(const char *recording, const char *option)
{
    return prof_top_output(
        ARGV("report", recording, "--metric", "critical-path", "--format", "folded", option));
}

TEST(each_stage_gets_its_time_and_a_busy_process_none)
{
    need_root();

    struct child *run = child_run(
        ARGV(prof_top(), "record", "-o", "job.prof", "--", built("tests/critical_path/job")),
        &(struct child_options){.setup = keep_to_one_cpu});
    REQUIRE_THAT(run->status == 0, "%s", child_stderr(run));

    const char *times = child_stdout(run), *path = path_of("job.prof", "--per-thread");
    double whole = milliseconds_of(times, "whole"), naps = milliseconds_of(times, "naps");
    const char *const stages[] = {"pipe", "futex", "unix", "tcp", "signal"};
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
        double expected = milliseconds_of(times, stages[i]) + (i == 4 ? naps : 0);

        CHECK_NEAR(folded_sum(path, text("^%s ", stages[i])) / 1e6, expected, 0.05 * whole);
    }
    CHECK_NEAR(folded_sum(path, ";naps;") / 1e6, naps, 0.05 * whole);
    CHECK_NEAR(folded_sum(path, "^busy |needless_work"), 0, 0);
    CHECK_NEAR(folded_sum(path, "") / 1e6,
               folded_sum(prof_top_output(ARGV("report", "job.prof", "--metric", "wall", "--format",
                                               "folded", "--thread", "job")),
                          "") /
                   1e6,
               0.02 * whole);

    const char *chosen =
        prof_top_output(ARGV("report", "job.prof", "--metric", "critical-path", "--format",
                             "folded", "--per-thread", "--thread", "futex"));
    CHECK_NEAR(folded_sum(chosen, "^pipe ") / 1e6, milliseconds_of(times, "pipe"), 0.05 * whole);
    CHECK(folded_sum(chosen, "needless_work") > 0 && !folded_sum(chosen, "^(unix|tcp|signal) "));

    const char *report = prof_top_output(ARGV("report", "job.prof"));
    CHECK_CONTAINS(report, "\nWaiting  The ");
    CHECK_CONTAINS(report, "Threads on the critical path");
    CHECK_CONTAINS(
        prof_top_output(ARGV("diff", "job.prof", "job.prof", "--metric", "critical-path")),
        "In all, critical-path went from");
}

TEST(an_ordinary_user_is_told_why_there_is_none)
{
    const struct child_options user = {.unprivileged = true};

    REQUIRE(!child_run(ARGV(prof_top(), "record", "-o", "user.prof", "--", "sleep", "0.1"), &user)
                 ->status);
    CHECK(g_regex_match_simple("^Waiting .* of sleep(?s:.*)wake-ups\\s+cannot",
                               prof_top_output(ARGV("report", "user.prof")), G_REGEX_MULTILINE, 0));

    struct child *report =
        child_run(ARGV(prof_top(), "report", "user.prof", "--metric", "critical-path"), NULL);
    struct child *live =
        child_run(ARGV(prof_top(), "--batch", "--metric", "critical-path", "--", "true"), &user);
    CHECK(report->status && live->status);
    CHECK_CONTAINS(child_stderr(report), "wake-ups cannot be seen");
    CHECK_CONTAINS(child_stderr(live), "wake-ups cannot be seen");
}

TEST(the_live_view_names_the_slow_end_of_a_pipeline_that_still_runs)
{
    /* It ends when the scratch folder goes. */
    const char *job = ": >alive; while [ -e alive ]; do head -c 4M /dev/urandom; done | gzip | wc";

    need_root();

    struct terminal *terminal = terminal_open(ARGV(prof_top(), "--", "sh", "-c", job), NULL);
    terminal_await(terminal, "Quit");
    TERMINAL_PRESS(terminal, "6");
    terminal_await_pattern(terminal, "newest\\s+child(.*\n)*.*in\\s+gzip(.*\n)+ Critical path");
    /* At first the top row may be time without a stack, which has nothing to open. */
    terminal_await_pattern(terminal, "Critical path.*\n.*% .*gzip\\+0x");
    TERMINAL_PRESS(terminal, "/", "gzip+0x", "Enter", "Enter");
    terminal_await_pattern(terminal, "^.*critical-path");
    TERMINAL_PRESS(terminal, "1");
    terminal_await_pattern(terminal, "^.*(cpu-clock|cycles)");
    terminal_quit(terminal);
}
