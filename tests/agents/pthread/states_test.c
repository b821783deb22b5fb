/* `wall`, `run-queue` and `off-cpu` of real threads, against the scheduler's own figures. */
#include <stdlib.h>

#include "src/profile/samples.h"
#include "src/store/recording.h"
#include "tests/support/folded.h"

#define RECORDING "out.prof"
#define UNPRIVILEGED (&(struct child_options){.unprivileged = true})

static const char *workload(void)
{
    return staged(built("tests/agents/pthread/states"));
}

static const char *stacks_of(const char *thread, const char *metric)
{
    return prof_top_output(
        ARGV("report", RECORDING, "--format", "folded", "--metric", metric, "--thread", thread));
}

struct truth {
    const char *tid;
    /* Its birth lies between the first two, and its exit between the last two. */
    double created_at;
    double began_at;
    double ended_at;
    double gone_at;
    double running;
    double queued;
};

static struct truth truth_of(const struct child *run, const char *thread)
{
    const char *line = strstr(child_stdout(run), thread);
    char *rest;

    REQUIRE_THAT(line, "%s%s", child_stdout(run), child_stderr(run));

    struct truth truth = {.tid = text("%ld", strtol(line + strlen(thread), &rest, 10))};
    truth.created_at = g_ascii_strtod(rest, &rest);
    truth.began_at = g_ascii_strtod(rest, &rest);
    truth.ended_at = g_ascii_strtod(rest, &rest);
    truth.running = g_ascii_strtod(rest, &rest);
    truth.queued = g_ascii_strtod(rest, NULL);

    const char *gone = text("gone %s ", truth.tid);
    line = strstr(child_stdout(run), gone);
    REQUIRE(line);
    truth.gone_at = g_ascii_strtod(line + strlen(gone), NULL);
    return truth;
}

static double start_of_recording(void)
{
    g_autoptr(pt_profile) profile = pt_profile_create();

    REQUIRE_OK(pt_recording_load(profile, scratch(RECORDING)));
    return (double)pt_profile_start(profile);
}

/* The thread was alive between its own looks at the clock, however busy the machine. */
static void check_ranges(struct truth truth)
{
    static const double parts[][2] = {{0, 1}, {0, 0.05}, {0.3, 0.55}, {0.95, 1}};
    double begin = truth.began_at - start_of_recording(), life = truth.ended_at - truth.began_at;

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const char *stacks = prof_top_output(
            ARGV("report", RECORDING, "--format", "folded", "--metric", "wall", "--thread",
                 truth.tid, "--from", text("%.9f", (begin + parts[i][0] * life) / 1e9), "--to",
                 text("%.9f", (begin + parts[i][1] * life) / 1e9)));

        CHECK_NEAR(folded_sum(stacks, "") / ((parts[i][1] - parts[i][0]) * life), 1, 0.02);
    }
}

/* A thread can be preempted between its last look at the clocks and its exit, and time that a
 * hypervisor takes is not in the scheduler's figure for running. */
static void check_times(struct truth truth)
{
    double wall = folded_sum(stacks_of(truth.tid, "wall"), "");
    double queued = folded_sum(stacks_of(truth.tid, "run-queue"), "");
    double blocked = folded_sum(stacks_of(truth.tid, "off-cpu"), "");
    double overtime = wall - (truth.ended_at - truth.began_at);

    CHECK(wall > 0.98 * (truth.ended_at - truth.began_at));
    CHECK(wall < 1.02 * (truth.gone_at - truth.created_at));
    CHECK_NEAR(queued, truth.queued, 0.02 * wall + overtime);
    CHECK(wall - queued - blocked > 0.9 * truth.running);
}

static void check_busy_threads(const struct child *run)
{
    struct truth truth = truth_of(run, "first");

    REQUIRE(truth.queued > truth.running / 2);
    check_times(truth);
    CHECK(folded_percent(stacks_of(truth.tid, "wall"), ";compute") > 80);
    CHECK(folded_percent(stacks_of(truth.tid, "run-queue"), ";compute") > 70);
}

TEST(threads_that_share_a_cpu_wait_in_its_run_queue)
{
    struct child *run =
        child_run(ARGV(prof_top(), "record", "-o", RECORDING, "--", workload()), UNPRIVILEGED);

    check_busy_threads(run);
    check_ranges(truth_of(run, "napper"));

    /* A profile of CPU time has one column for the waiting. */
    const char *table = prof_top_output(ARGV("report", RECORDING));
    CHECK(!g_regex_match_simple("^ *Self%.* wall ", table, G_REGEX_MULTILINE, 0));
    CHECK(g_regex_match_simple("^ *Self%.* off-cpu ", table, G_REGEX_MULTILINE, 0));
    CHECK_CONTAINS(prof_top_output(ARGV("report", RECORDING, "--metric", "wall")), " run-queue ");
}

TEST(root_also_sees_the_wait_after_a_wake_up)
{
    need_root();

    struct child *run = child_run(ARGV(prof_top(), "record", "-o", RECORDING, workload()), NULL);
    struct truth napper = truth_of(run, "napper");
    check_busy_threads(run);
    REQUIRE(napper.queued > (napper.ended_at - napper.began_at) / 10);
    check_times(napper);
    check_ranges(truth_of(run, "first"));
}

TEST(the_signal_engine_dates_a_block_by_its_samples)
{
    struct child *run = child_start(
        ARGV(prof_top(), "record", "--engine", "signal", "-o", RECORDING, workload(), "sleepy"),
        NULL);

    child_await_output(run, "ready");
    WAIT_UNTIL(folded_sum(folded_so_far(RECORDING, "off-cpu"), "") > 300e6);
    REQUIRE(child_wait(run) == 0);

    /* A wait for a CPU next to the block looks like it, so only the lower bound is firm. */
    const char *line = strstr(child_stdout(run), "blocked ");
    REQUIRE(line);
    CHECK(folded_sum(folded_of(RECORDING, "off-cpu"), "") >
          0.98 * g_ascii_strtod(line + strlen("blocked "), NULL));
}

TEST(perf_data_with_switch_records_gives_the_same)
{
    check_busy_threads(child_run(ARGV(needed_program("perf"), "record", "-N", "-e", "cpu-clock:u",
                                      "-F", "997", "--switch-events", "--call-graph", "dwarf,2048",
                                      "-o", RECORDING, workload()),
                                 NULL));
}

static const char *recorded_waits(const char *from, const char *to)
{
    return child_stdout(
        child_run(ARGV(built("prof-top"), "report", RECORDING, "--format", "folded", "--metric",
                       "off-cpu", "--per-thread", "--from", from, "--to", to),
                  NULL));
}

static bool all_threads_sleep(pid_t pid)
{
    g_autoptr(GDir) tasks = g_dir_open(text("/proc/%d/task", pid), 0, NULL);

    for (const char *tid; (tid = g_dir_read_name(tasks));) {
        if (!strstr(file_text(text("/proc/%d/task/%s/stat", pid, tid)), ") S "))
            return false;
    }
    return true;
}

static void check_reasons(const struct child_options *options)
{
    const char *const reasons[][2] = {
        {"pipe", "pipe"}, {"socket", "socket"}, {"polled-socket", "socket"},
        {"poll", "poll"}, {"file", "file"},     {"child", "child"},
        {"lock", "lock"}, {"sleep", "sleep"},   {"condition", "condition"}};
    struct child *target = child_start(ARGV(workload(), "blocked"), options);

    child_await_output(target, "ready");
    WAIT_UNTIL(all_threads_sleep(target->pid));
    record_process(target->pid, scratch(RECORDING), NULL, options);
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        WAIT_UNTIL(folded_sum(recorded_waits("0", "3600"),
                              text("^%s[^;]*;(.*;)?\\[%s\\]$", reasons[i][0], reasons[i][1])));
    CHECK_NEAR(folded_sum(recorded_waits("0.1", "0.3"), "^sleep"), 200e6, 1);
    CHECK(folded_sum(recorded_waits("0", "3600"), "^socket.*;run_job;.*take_byte;.*\\[socket\\]$"));
}

TEST(waits_from_before_the_attach_say_where_and_what_for)
{
    check_reasons(UNPRIVILEGED);
}

TEST(root_sees_the_same)
{
    need_root();
    check_reasons(NULL);
}
