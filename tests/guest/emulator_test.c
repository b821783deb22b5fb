/* What only the emulated guest can show: exact counts, a known number of counters, and settings
 * that a test may change. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/events/plan.h"
#include "tests/guest/profiled.h"

#define PARANOIA "/proc/sys/kernel/perf_event_paranoid"
#define RATE_LIMIT "/proc/sys/kernel/perf_event_max_sample_rate"
#define INTERRUPT_SHARE "/proc/sys/kernel/perf_cpu_time_max_percent"
#define COUNTERS 7
#define PACE 100000

static void need_guest(void)
{
    if (!in_guest())
        check_skip("runs only in the emulated guest");
}

static void write_setting(const char *path, const char *value)
{
    CHECK(g_file_set_contents_full(path, value, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

static void restore_setting(void *path_and_value)
{
    write_setting(((char **)path_and_value)[0], ((char **)path_and_value)[1]);
    g_free(path_and_value);
}

static void change_setting(const char *path, const char *value)
{
    const char *before[] = {path, file_text(path)};

    check_defer(restore_setting, g_memdup2(before, sizeof before));
    write_setting(path, value);
}

static void close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

/* QEMU raises only the cycle counter's interrupt on time, and the others' at the next exception.
 * Keeping that counter overflowing bounds the delay. It leaves one counter fewer. */
static void pace_the_emulator(void)
{
    struct perf_event_attr pace = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof pace,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = PACE,
        .pinned = true,
    };
    int fd = syscall(SYS_perf_event_open, &pace, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);

    REQUIRE(fd >= 0);
    check_defer(close_descriptor, GINT_TO_POINTER(fd));
}

/* Cycles and instructions by turns, called e0, e1 and so on. */
static const char *many_events(int count)
{
    const char *list = "";

    for (int i = 0; i < count; i++)
        list = text("%s%s/period=1000003,name=e%d/u,", list, i % 2 ? "instructions" : "cycles", i);
    return list;
}

TEST(ipc_is_a_half)
{
    need_guest();
    pace_the_emulator();
    json_t *report = record_split(NULL, turns_for(0.2), 1);

    printf("# ipc is %.4f in the samples\n", metric_member(report, "ipc", "total"));
    CHECK_NEAR(metric_member(report, "ipc", "counted"), 0.5, 0.001);
    /* Each counter may be off by a period at each end of the 150 that a function has. */
    CHECK_NEAR(function_total(report, "heavy", "ipc"), 0.5, 0.5 * 4 / 150);
    CHECK_NEAR(function_total(report, "late_thread", "ipc"), 0.5, 0.5 * 4 / 150);
}

TEST(events_sample_on_their_own_overflows)
{
    need_guest();
    pace_the_emulator();
    json_t *report = record_split(ARGV("-e", many_events(2)), turns_for(0.5), 0);

    check_split(report, "e0");
    check_split(report, "e1");
    CHECK_NEAR(metric_member(report, "e1", "samples") / metric_member(report, "e0", "samples"), 0.5,
               0.01);
    CHECK_NEAR(metric_member(report, "ipc", "total"), 0.5, 0.01);
}

TEST(twelve_multiplexed_events_scale)
{
    need_guest();
    /* Emulated counts are proportional to the work, so a twentieth of it tells the truth. */
    const char *turns = turns_for(4), *part = turns_for(0.2);
    double truth[] = {20 * papi_count(part, "PAPI_TOT_CYC"), 20 * papi_count(part, "PAPI_TOT_INS")};

    pace_the_emulator();
    json_t *report = record_split(ARGV("-e", many_events(12)), turns, 0);
    for (int i = 0; i < 12; i++) {
        const char *name = text("e%d", i);
        double error = metric_member(report, name, "total") / truth[i % 2] - 1;

        CHECK_NEAR(error, 0, 0.02);
        CHECK_NEAR(metric_member(report, name, "running_share"), (COUNTERS - 1) / 12.0, 0.05);
        printf("# %s is off by %+.2f%%\n", name, 100 * error);
    }
}

TEST(a_group_that_never_runs_is_reported)
{
    need_guest();
    pace_the_emulator();
    struct child *recorder =
        prof_top(ARGV("record", "-o", "split.prof", "-e", text("{%s}", many_events(COUNTERS))),
                 ARGV("--", built("tests/guest/split"), turns_for(0.3)), false);

    CHECK_CONTAINS(child_stderr(recorder), "the group of e0 never runs");
    CHECK_CONTAINS(report_as("flat"), "the group of e0 never runs");
}

TEST(an_event_that_this_cpu_lacks_is_not_swapped)
{
    need_guest();
    struct child *recorder = prof_top(ARGV("record", "-o", "none.prof", "-e", "cache-misses"),
                                      ARGV("--", "true"), false);

    CHECK_EQUAL(recorder->status, 1);
    CHECK_CONTAINS(child_stderr(recorder), "this CPU has no event cache-misses");

    /* libpfm4 has cache events for this core's model, which would open and never count. */
    recorder =
        prof_top(ARGV("record", "-o", "none.prof", "-e", "cache"), ARGV("--", "true"), false);
    CHECK_CONTAINS(child_stderr(recorder), "this CPU has no event of the set cache");
}

/* To read one of these stacks takes milliseconds, which at every sample would bring the limit down
 * to less than 100. */
TEST(deep_stacks_leave_the_machine_its_sample_rate_and_any_fall_is_told)
{
    need_guest();
    change_setting(INTERRUPT_SHARE, "25");
    change_setting(RATE_LIMIT, "100000");
    struct child *recorder =
        prof_top(ARGV("record", "-o", "split.prof", "-e", "cycles", "--"),
                 ARGV(built("tests/counters/perf/overflow/abyss"), "main", "400"), false);
    long limit = strtol(file_text(RATE_LIMIT), NULL, 10);

    printf("# the limit is now %ld\n", limit);
    CHECK(limit >= PT_DEFAULT_FREQUENCY);
    CHECK_CONTAINS(child_stderr(recorder), "lowered the whole machine's highest sample rate");
    CHECK_CONTAINS(child_stderr(recorder), "perf_event_max_sample_rate=100000");
    CHECK_CONTAINS(child_stderr(recorder), "some deep stacks are cut");
    CHECK_CONTAINS(report_as("folded"), ";main;take_turns;left;");
}

TEST(a_tracepoint_samples)
{
    need_guest();
    json_t *report = record_split(ARGV("-e", "sched:sched_process_fork", "-c", "1"), "4", 5);

    CHECK_NEAR(function_total(report, "main", "sched:sched_process_fork"), 5, 0);
}

TEST(an_ordinary_user_samples_cycles)
{
    need_guest();
    struct child *recorder =
        prof_top(ARGV("record", "-o", "split.prof", "--"),
                 ARGV(staged(built("tests/guest/split")), turns_for(0.1)), true);

    CHECK_THAT(!recorder->status, "%s", child_stderr(recorder));
    CHECK_CONTAINS(report_as("folded"), ";main;work;heavy;");
    CHECK_CONTAINS(report_as("flat"), "cycles");
}

TEST(paranoia_3_is_explained)
{
    need_guest();
    change_setting(PARANOIA, "3");
    struct child *recorder =
        prof_top(ARGV("record", "-o", "none.prof", "-e", "cycles"), ARGV("--", "true"), true);
    struct child *doctor = prof_top(ARGV("doctor"), NULL, true);

    CHECK_EQUAL(recorder->status, 1);
    CHECK_CONTAINS(child_stderr(recorder), "perf_event_paranoid is 3");
    CHECK_CONTAINS(child_stderr(recorder), "sysctl kernel.perf_event_paranoid=2");
    CHECK_CONTAINS(child_stdout(doctor), "sysctl kernel.perf_event_paranoid=2");

    /* The remedy must be enough. */
    write_setting(PARANOIA, "2");
    recorder =
        prof_top(ARGV("record", "-o", "some.prof", "-e", "cycles"), ARGV("--", "true"), true);
    CHECK_THAT(!recorder->status, "%s", child_stderr(recorder));
}

TEST(paranoia_3_is_named_when_papi_holds_back_its_presets_from_root)
{
    need_guest();
    change_setting(PARANOIA, "3");
    struct child *recorder =
        prof_top(ARGV("record", "-o", "none.prof", "-e", "PAPI_LD_INS"), ARGV("--", "true"), false);

    CHECK_EQUAL(recorder->status, 1);
    CHECK_CONTAINS(child_stderr(recorder), "sysctl kernel.perf_event_paranoid=2");

    recorder = prof_top(ARGV("record", "-o", "some.prof", "-e", "PAPI_TOT_CYC"), ARGV("--", "true"),
                        false);
    CHECK_THAT(!recorder->status, "%s", child_stderr(recorder));
    CHECK_CONTAINS(child_stderr(recorder), "PAPI gives no presets while");
}

TEST(the_whole_machine_needs_privileges)
{
    const char *const *command = ARGV("record", "-a", "-d", "0.05", "-o", "all.prof");

    need_guest();
    struct child *recorder = prof_top(command, NULL, true);
    CHECK_EQUAL(recorder->status, 1);
    CHECK_CONTAINS(child_stderr(recorder), "perf_event_paranoid is 2");
    CHECK_CONTAINS(child_stderr(recorder), "sysctl kernel.perf_event_paranoid=0");

    change_setting(PARANOIA, "0");
    recorder = prof_top(command, NULL, true);
    CHECK_THAT(!recorder->status, "%s", child_stderr(recorder));
}

TEST(stat_names_the_paranoia_that_refuses_it)
{
    need_guest();
    struct child *stat = prof_top(ARGV("stat", "-a", "-d", "0.01"), NULL, true);
    CHECK_EQUAL(stat->status, 1);
    CHECK_CONTAINS(child_stderr(stat), "cannot count the whole machine: perf_event_paranoid is 2");

    change_setting(PARANOIA, "3");
    stat = prof_top(ARGV("stat", "echo", "ran"), NULL, true);
    CHECK_EQUAL(stat->status, 1);
    CHECK_TEXT(child_stdout(stat), "");
    CHECK_CONTAINS(child_stderr(stat), "sysctl kernel.perf_event_paranoid=2");
}

TEST(root_samples_the_whole_machine)
{
    need_guest();
    child_start(ARGV(built("tests/guest/split"), turns_for(60)), NULL);
    struct child *recorder =
        prof_top(ARGV("record", "-a", "-d", "0.3", "-o", "split.prof"), NULL, false);

    CHECK_THAT(!recorder->status, "%s", child_stderr(recorder));
    CHECK_CONTAINS(report_as("folded"), ";main;work;heavy;");
}

TEST(root_finds_a_lock_holder_anywhere_on_the_machine)
{
    need_guest();
    child_await_output(child_start(ARGV(built("tests/agents/pthread/waits"), "stuck"), NULL),
                       "ready");

    struct child *recorder =
        prof_top(ARGV("record", "-a", "-d", "1", "-o", "all.prof"), NULL, false);
    REQUIRE_THAT(!recorder->status, "%s", child_stderr(recorder));

    struct child *report = prof_top(
        ARGV("report", "all.prof", "--format", "folded", "--metric", "lock-blame"), NULL, false);
    CHECK_CONTAINS(child_stdout(report), ";main;stuck;");
}
