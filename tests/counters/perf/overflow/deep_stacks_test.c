/* The whole program, on stacks that the kernel's copy does not hold. */
#include <signal.h>
#include <stdlib.h>

#include "tests/support/folded.h"

static const struct child_options unprivileged = {.unprivileged = true};

#define WORK "_work(;|$)"

struct outcome {
    const char *stacks; /* folded, with each run of N `descend` frames written as `descend*N` */
    const char *messages;
};

static const char *shorten(const char *folded)
{
    GString *result = g_string_new(NULL);

    while (*folded) {
        int count = 0;

        for (; !strncmp(folded, ";descend", strlen(";descend")); folded += strlen(";descend"))
            count++;
        if (count)
            g_string_append_printf(result, ";descend*%d", count);
        g_string_append_c(result, *folded++);
    }
    return check_defer(g_free, g_string_free(result, false));
}

static struct outcome outcome_of(struct child *recorder)
{
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    return (struct outcome){shorten(folded_of(scratch("out.prof"), NULL)), child_stderr(recorder)};
}

static const char *abyss(void)
{
    return staged(built("tests/counters/perf/overflow/abyss"));
}

static struct outcome attach(const char *const *argv, const char *const *arguments,
                             const struct child_options *options)
{
    struct child *target = child_start(argv, options);

    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, scratch("out.prof"), arguments, options);
    REQUIRE(child_wait(target) == 0);
    return outcome_of(recorder);
}

/* @arguments follow those that name the recording. */
static struct outcome launch(const char *const *arguments)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();

    g_strv_builder_add_many(argv, prof_top(), "record", "-o", scratch("out.prof"), NULL);
    g_strv_builder_addv(argv, (const char **)arguments);
    return outcome_of(
        child_start(check_defer((GDestroyNotify)g_strfreev, g_strv_builder_end(argv)), NULL));
}

static void need_bpf(void)
{
    need_root();
#ifndef PT_HAVE_BPF
    check_skip("built without BPF");
#endif
}

static void check_none_is_wrong(const char *stacks)
{
    REQUIRE_THAT(folded_sum(stacks, WORK) > 0, "%s", stacks);
    CHECK_THAT(folded_sum(stacks, ";left;.*;right_work|;right;.*;left_work") == 0, "%s", stacks);
}

/* @root is a pattern for what lies above take_turns. */
static void check_whole(const char *stacks, const char *root, int frames)
{
    const char *whole = text("^%s;take_turns;(left|right);descend\\*%d;\\w+" WORK, root, frames);

    check_none_is_wrong(stacks);
    CHECK_THAT(folded_sum(stacks, whole) >= 0.99 * folded_sum(stacks, WORK), "%s", stacks);
    CHECK(folded_sum(stacks, ";left;.*" WORK) > folded_sum(stacks, ";right;.*" WORK));
    CHECK(folded_sum(stacks, ";right;.*" WORK) > 0);
}

TEST(two_callers_above_3000_frames_on_attach)
{
    need_bpf();
    check_whole(attach(ARGV(abyss(), "main", "300"), NULL, NULL).stacks, "_start;.*;main", 3000);
}

TEST(later_threads_at_once)
{
    need_bpf();
    check_whole(attach(ARGV(abyss(), "thread", "160"), NULL, NULL).stacks, "\\w+;start_thread",
                3000);
}

TEST(a_launched_thread_forks)
{
    need_bpf();
    check_whole(launch(ARGV("--", abyss(), "child", "160")).stacks, "\\w+;start_thread;fork_child",
                3000);
}

TEST(a_shallow_stack_with_an_untouched_page)
{
    need_bpf();
    check_whole(launch(ARGV("--", abyss(), "hole", "100", "3")).stacks,
                "_start;.*;main;beneath_hole", 3);
}

/* Reading such a stack takes milliseconds, so the rate is low enough to stay far from the limit on
 * that time. Each turn lasts several periods, so none goes without a sample. */
TEST(nearly_8_mib)
{
    need_bpf();
    check_whole(launch(ARGV("-F", "41", "--", abyss(), "main", "800", "29000", "400")).stacks,
                "_start;.*;main", 29000);
}

TEST(a_large_array_and_then_frames_in_its_place)
{
    need_bpf();

    const char *stacks =
        launch(ARGV("-F", "197", "--", abyss(), "array", "300", "3", "100")).stacks;
    double beneath = folded_sum(stacks, "^_start;.*;beneath_array;take_turns;.*" WORK);
    double after = folded_sum(stacks, "^_start;.*_without_array;take_turns;.*\\*3000;.*" WORK);
    check_none_is_wrong(stacks);
    CHECK(beneath > 0 && after > 0);
    CHECK_THAT(beneath + after >= 0.99 * folded_sum(stacks, WORK), "%s", stacks);
}

TEST(every_page_fault_has_its_own_caller)
{
    need_bpf();

    const char *stacks =
        launch(ARGV("-e", "page-faults", "-c", "1", "--", abyss(), "faults", "80", "400")).stacks;
    CHECK_NEAR(folded_sum(stacks, ";main;take_turns;left;descend\\*400;left_work;work$"), 60, 0);
    CHECK_NEAR(folded_sum(stacks, ";main;take_turns;right;descend\\*400;right_work;work$"), 20, 0);
}

static void check_witnessed(const char *frames)
{
    struct child *target = child_start(ARGV(abyss(), "faults", "40", frames), NULL);
    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, scratch("out.prof"),
                                            ARGV("-e", "page-faults", "-c", "1", "--agent",
                                                 built("tests/counters/perf/overflow/witness.so")),
                                            NULL);
    child_await_output(recorder, "a second is refused");
    REQUIRE(child_wait(target) == 0 && child_wait(recorder) == 0);
    CHECK_NEAR(folded_sum(folded_of(scratch("out.prof"), "own"), "^_start;.*" WORK), 20, 3);
    CHECK_NEAR(folded_sum(folded_of(scratch("out.prof"), "silent"), "^_start;.*" WORK), 20, 3);
    CHECK_EQUAL(folded_sum(folded_of(scratch("out.prof"), "foreign"), WORK), 0);
}

TEST(what_an_agent_writes_in_an_overflow_comes_with_that_sample_alone)
{
    need_bpf();
    check_witnessed("3");
    check_witnessed("400");
}

/* The limit is half of a CPU's time, so the target must get more than that on a busy machine too.
 * Only a real-time priority ensures it: a nice value counts just within its own session. */
TEST(too_high_a_rate_cuts_stacks_and_says_so)
{
    need_bpf();
    if (child_run(ARGV(needed_program("chrt"), "--fifo", "1", "true"), NULL)->status)
        check_skip("real-time priorities are refused here");

    struct child *recorder =
        child_start(ARGV(prof_top(), "record", "-o", scratch("out.prof"), "-e", "page-faults", "-c",
                         "1", "--", "chrt", "--fifo", "1", abyss(), "faults", "100000000", "10000"),
                    NULL);
    child_send(recorder, "go\n");
    child_await_output(recorder, "reading them all would take over half of a CPU's time");
    kill(-recorder->pid, SIGINT);
    child_wait(recorder);

    struct outcome outcome = {shorten(folded_of(scratch("out.prof"), NULL)),
                              child_stderr(recorder)};
    check_none_is_wrong(outcome.stacks);
    CHECK_THAT(folded_sum(outcome.stacks, "^\\[truncated\\].*" WORK) > 0, "%s", outcome.stacks);
    CHECK_CONTAINS(outcome.messages, "sample less often");
}

/* While prof-top is stopped, its rings fill up and pages are refused along with samples. */
TEST(stacks_are_right_after_a_loss)
{
    need_bpf();

    struct child *target = child_start(ARGV(abyss(), "main", "1000000"), NULL);
    child_await_output(target, "ready");

    struct child *recorder = record_process(target->pid, scratch("out.prof"), NULL, NULL);
    const char *schedstat = text("/proc/%d/schedstat", target->pid);
    kill(recorder->pid, SIGSTOP);
    child_send(target, "go\n");
    WAIT_UNTIL(strtod(file_text(schedstat), NULL) > 0.4e9);
    kill(recorder->pid, SIGCONT);

    /* A ring holds fewer than 128 samples, so most of these come after the loss. */
    await_samples("out.prof", WORK, 500);
    kill(target->pid, SIGKILL);

    struct outcome outcome = outcome_of(recorder);
    CHECK_THAT(g_regex_match_simple(", lost [1-9]", outcome.messages, 0, 0), "%s",
               outcome.messages);
    check_whole(outcome.stacks, "_start;.*;main", 3000);
}

TEST(without_privileges_they_are_cut_and_none_is_wrong)
{
    struct outcome outcome = attach(ARGV(abyss(), "main", "100"), NULL, &unprivileged);

    check_none_is_wrong(outcome.stacks);
    CHECK_NEAR(folded_sum(outcome.stacks, "^\\[truncated\\];descend\\*\\d+;\\w+" WORK),
               folded_sum(outcome.stacks, WORK), 0);
    CHECK_CONTAINS(outcome.messages, "some stacks are cut");
    CHECK_CONTAINS(outcome.messages, "--engine signal");
}

static void check_nearly_all_whole(const char *stacks)
{
    double cut = folded_percent(stacks, "^\\[truncated\\]");

    CHECK_THAT(cut <= 0.5, "%.2f%% are truncated", cut);
}

TEST(a_compiler)
{
    need_bpf();

    const char *stacks = launch(ARGV("-F", "2000", "--", needed_program("g++"), "-fsyntax-only",
                                     "-xc++", "-include", "regex", "/dev/null"))
                             .stacks;
    CHECK(folded_percent(stacks, ";toplev::main;") > 50);
    check_nearly_all_whole(stacks);
}

TEST(a_recursive_python)
{
    need_bpf();

    const char *script = "import sys; sys.setrecursionlimit(9999)\n"
                         "def down(n): return sum(map(down, [n - 1]) if n else range(10 ** 6))\n"
                         "for _ in range(15): down(1000)";
    const char *stacks = launch(ARGV("--", "/usr/bin/python3", "-c", script)).stacks;
    CHECK(folded_percent(stacks, "^_start;.{20000}") > 50);
    check_nearly_all_whole(stacks);
}

/* Page faults find what a timer finds in short programs: exec, and each module's start files.
 * Without random addresses, the new stack lies where the old one did. */
TEST(the_start_and_end_of_a_program)
{
    need_bpf();

    const char *stacks = launch(ARGV("-e", "page-faults", "-c", "1", "--", "setarch", "-R", "env",
                                     "sort", "/dev/null"))
                             .stacks;
    CHECK(folded_sum(stacks, "execve") > 0);
    CHECK_THAT(folded_sum(stacks, "^\\[truncated\\]") == 0, "%s", stacks);
}
