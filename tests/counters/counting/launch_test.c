/* stat on a command. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/os/system.h"
#include "tests/counters/counting/counted.h"
#include "tests/support/confine.h"

#define SHORT_PROCESSES "for i in $(seq 300); do /bin/true; done"

static const struct child_options ordinary_user = {.unprivileged = true};

static struct child *run_stat(const char *const *arguments)
{
    struct child *stat = stat_start(arguments, NULL);

    child_wait(stat);
    return stat;
}

TEST(page_faults_of_300_short_processes_agree_with_perf)
{
    struct child *perf = child_run(ARGV(needed_program("perf"), "stat", "-x,", "-e", "page-faults",
                                        "sh", "-c", SHORT_PROCESSES),
                                   NULL);
    double expected = g_ascii_strtod(child_stderr(perf), NULL);
    json_t *counts = counts_of(ARGV("sh", "-c", SHORT_PROCESSES), NULL);
    double cpu_time = count_total(counts, "user-time") + count_total(counts, "system-time");

    REQUIRE_THAT(expected > 300, "%s", child_stderr(perf));
    CHECK_NEAR(count_total(counts, "page-faults"), expected, expected / 100);
    CHECK_NEAR(count_figure(counts, "page-faults", "counted"), expected, expected / 100);
    CHECK_NEAR(count_figure(counts, "page-faults", "running_share"), 1, 0);
    CHECK_NEAR(count_figure(counts, "page-faults", "per_second"),
               1e9 * count_total(counts, "page-faults") / count_total(counts, "elapsed"), 0.01);
    CHECK(cpu_time > count_total(counts, "task-clock") / 4);
}

TEST(threads_that_have_ended_keep_their_own_counts)
{
    for (int unprivileged = 0; unprivileged <= 1; unprivileged++) {
        json_t *counts =
            counts_of(ARGV("--per-thread", "-e", watched_writes(), "-e", "page-faults", "--derive",
                           "twice=2*writes", counted_workload(), "threads"),
                      &(struct child_options){.unprivileged = unprivileged});
        double faults = thread_total(counts, "workload", "page-faults");

        for (int i = 1; i <= 3; i++) {
            const char *name = text("worker-%d", i);

            CHECK_NEAR(thread_total(counts, name, "writes"), 100 * i, 0);
            CHECK_NEAR(thread_total(counts, name, "twice"), 200 * i, 0);
            CHECK_NEAR(thread_total(counts, name, "page-faults"), 1000 * i + 15, 15);
            faults += thread_total(counts, name, "page-faults");
        }
        CHECK_NEAR(thread_total(counts, "workload", "writes"), 5, 0);
        CHECK_NEAR(count_total(counts, "writes"), 605, 0);
        CHECK_NEAR(count_total(counts, "page-faults"), faults, 0);
        CHECK_EQUAL(json_array_size(json_object_get(counts, "threads")), 4);
    }
}

static bool an_interval_has(const char *part)
{
    return strstr(file_text(scratch(COUNTS_FILE)), part);
}

TEST(a_thread_that_still_lives_has_its_own_counts)
{
    struct child *stat = stat_start(
        ARGV("--per-thread", "-I", "0.01", "-e", watched_writes(), counted_workload(), "lingers"),
        NULL);
    int lines = 0;

    /* Once it is in an interval it has its own events, which the last line then reaches. */
    for (bool was_seen = false; !was_seen;) {
        was_seen = an_interval_has("lingerer-1");
        child_send(stat, "\n");
        child_await_output(stat, text("wrote %d\n", ++lines));
        REQUIRE(lines < 5000);
    }
    kill(stat->pid, SIGTERM);
    WAIT_UNTIL(child_has_ended(stat));

    json_t *counts = counts_after(stat, 128 + SIGTERM);
    double other =
        count_entry(counts, "threads", "[other]") ? thread_total(counts, "[other]", "writes") : 0;
    CHECK_NEAR(count_total(counts, "writes"), 7 * lines, 0);
    CHECK_NEAR(thread_total(counts, "workload", "writes"), 0, 0);
    CHECK(thread_total(counts, "lingerer-1", "writes") > 0);
    CHECK_NEAR(thread_total(counts, "lingerer-1", "writes") + other, count_total(counts, "writes"),
               0);
    CHECK_CONTAINS(count_notes(counts), "runs on as process");
}

TEST(repeats_give_the_mean_and_the_spread)
{
    json_t *counts =
        counts_of(ARGV("-r", "3", "-e", "page-faults", counted_workload(), "grows", "runs"), NULL);
    double least = count_figure(counts, "page-faults", "least");

    CHECK_TEXT(file_text(scratch("runs")), "xxx");
    CHECK_NEAR(count_total(counts, "page-faults"), least + 1000, 20);
    CHECK_NEAR(count_figure(counts, "page-faults", "most"), least + 2000, 20);
    CHECK_NEAR(count_figure(counts, "page-faults", "deviation"), 1000, 20);
}

static void lower_open_files(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 100;
    setrlimit(RLIMIT_NOFILE, &limit);
}

TEST(every_run_gets_the_users_signals_limits_and_descriptors)
{
    const char *script =
        "ls /proc/self/fd; exec grep -hE 'Sig(Blk|Ign)|open files' /proc/self/{status,limits}";
    struct child_options options = {.setup = lower_open_files};
    const char *alone = child_stdout(child_run(ARGV("bash", "-c", script), &options));
    struct child *stat = stat_start(ARGV("-r", "2", "bash", "-c", script), &options);

    counts_after(stat, 0);
    CHECK_TEXT(child_stdout(stat), text("%s%s", alone, alone));
}

TEST(the_command_keeps_stdout_and_gives_the_status)
{
    struct child *stat =
        child_run(ARGV(built("prof-top"), "stat", "sh", "-c", "echo out; exit 7"), NULL);

    CHECK_EQUAL(stat->status, 7);
    CHECK_TEXT(child_stdout(stat), "out\n");
    CHECK_THAT(g_regex_match_simple("^ +[1-9][0-9,]* .* 100%  page-faults", child_stderr(stat),
                                    G_REGEX_MULTILINE, 0),
               "%s", child_stderr(stat));

    json_t *counts =
        counts_after(stat_start(ARGV("-r", "2", "sh", "-c", "mkdir once && exit 3; :"), NULL), 3);
    CHECK_CONTAINS(count_notes(counts), "1 of the 2 runs failed");
    counts_after(stat_start(ARGV("sh", "-c", "kill -9 $$"), NULL), 128 + SIGKILL);
}

TEST(json_on_stderr_is_all_that_is_there)
{
    struct child *stat = child_run(
        ARGV(stat_program(), "stat", "--format", "json", "-I", "500", "true"), &ordinary_user);
    json_auto_t *counts = json_loads(child_stderr(stat), 0, NULL);

    REQUIRE_THAT(counts, "%s", child_stderr(stat));
    CHECK(count_total(counts, "page-faults") > 0);
}

TEST(ctrl_c_keeps_the_whole_runs)
{
    struct child *stat = stat_start(
        ARGV("-r", "5", "sh", "-c", "mkdir first 2>&- || { echo second; exec sleep 100; }"), NULL);

    child_await_output(stat, "second");
    kill(-stat->pid, SIGINT);
    WAIT_UNTIL(child_has_ended(stat));

    json_t *counts = counts_after(stat, stat->status ? 128 + SIGINT : 0);
    CHECK_EQUAL(json_integer_value(json_object_get(counts, "runs")), 1);
    CHECK_CONTAINS(count_notes(counts), "after 1 of 5 runs");
}

TEST(descendants_that_outlive_the_command_are_followed_within_a_duration)
{
    const char *daemon = text("(while kill -0 $$ 2>&- && ! grep -q ') Z' /proc/$$/stat; do :; done;"
                              " %s threads) &",
                              counted_workload());
    json_t *counts = counts_of(ARGV("-d", "500", "-e", watched_writes(), "sh", "-c", daemon), NULL);

    CHECK_NEAR(count_total(counts, "writes"), 605, 0);
    counts = counts_of(ARGV("sh", "-c", "sleep 100 &"), NULL);
    CHECK_CONTAINS(count_notes(counts), "descendants that were still running");
}

TEST(an_event_that_cannot_be_counted_is_named_and_is_no_zero)
{
    json_t *counts = counts_of(
        ARGV("-e", "task-clock:u,page-faults", "--derive", "each=task-clock:u/page-faults", "true"),
        NULL);

    CHECK(count_total(counts, "page-faults") > 0);
    CHECK(isnan(count_total(counts, "task-clock:u")));
    CHECK(isnan(count_total(counts, "each")));
    CHECK_CONTAINS(count_notes(counts), "warning: cannot count task-clock:u: a clock runs");

    struct child *stat = run_stat(ARGV("-e", "task-clock:u", "touch", "ran"));
    CHECK_EQUAL(stat->status, 1);
    CHECK(access(scratch("ran"), F_OK) && access(scratch(COUNTS_FILE), F_OK));
}

TEST(an_ordinary_user_is_told_what_is_left_out)
{
    json_t *counts = counts_of(ARGV("true"), &ordinary_user);
    bool lacks_kernel = pt_system_setting("perf_event_paranoid", 2) > 1;

    CHECK(count_total(counts, "page-faults") > 0);
    CHECK_NEAR(count_figure(counts, "page-faults", "user_only"), lacks_kernel, 0);
    CHECK_NEAR(count_figure(counts, "task-clock", "user_only"), 0, 0);
    CHECK_EQUAL(!!isnan(count_total(counts, "context-switches")), lacks_kernel);
    CHECK_EQUAL(!!strstr(count_notes(counts), "cannot count context-switches"), lacks_kernel);
    CHECK_EQUAL(!!strstr(count_notes(counts), "kernel code are left out"), lacks_kernel);
}

TEST(a_command_that_may_not_be_read_gives_no_zeroes)
{
    need_root();
    REQUIRE(!chmod(counted_workload(), 0711));

    struct child *stat = stat_start(ARGV(counted_workload(), "threads"), &ordinary_user);
    CHECK_EQUAL(child_wait(stat), 1);
    CHECK_CONTAINS(child_stderr(stat), "ran, but was not counted");
}

TEST(a_refusal_comes_before_the_command_runs)
{
    struct child *stat =
        stat_start(ARGV("touch", "ran"), &(struct child_options){.setup = refuse_perf_events});

    CHECK_EQUAL(child_wait(stat), 1);
    CHECK_CONTAINS(child_stderr(stat), "seccomp");
    CHECK(access(scratch("ran"), F_OK));
}

TEST(wrong_usage_is_explained)
{
    const struct {
        const char *const *arguments;
        int status;
        const char *message;
    } cases[] = {
        {ARGV("-d", "1"), 2, "name exactly one target"},
        {ARGV("-r", "2", "-p", "1"), 2, "-r repeats a command"},
        {ARGV("-r", "2", "-I", "1", "true"), 2, "leave out -I and -d"},
        {ARGV("-r", "2", "--per-thread", "true"), 2, "each run has other threads"},
        {ARGV("-I", "1e-6", "true"), 2, "at least 0.001"},
        {ARGV("-F", "99", "true"), 2, "does not apply"},
        {ARGV("--format", "html", "true"), 2, "flat and json"},
        {ARGV("--derive", "x=nothing", "true"), 2, "known metric"},
        {ARGV("-e", "page-faults,page-faults", "true"), 2, "named twice"},
        {ARGV("-o", "no/folder", "true"), 1, "cannot write no/folder"},
        {ARGV("./no-program"), 1, "cannot run"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct child *stat = run_stat(cases[i].arguments);

        CHECK_EQUAL(stat->status, cases[i].status);
        CHECK_CONTAINS(child_stderr(stat), cases[i].message);
    }
}
