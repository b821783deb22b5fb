/* The signal engine on programs with known profiles. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/agents/runtime/rig.h"

#define ENGINE "--engine", "signal"
#define CLOCK "-e", "cpu-clock"
#define MILLISECONDS 1e6

/* The samples of @side's work that have every frame. */
static double count_whole(const char *folded, const char *side)
{
    g_autoptr(GString) middle = g_string_new(text(";take_turns;%s;", side));
    g_auto(GStrv) lines = g_strsplit(folded, "\n", -1);
    double sum = 0;

    for (int i = 0; i < 3000; i++)
        g_string_append(middle, "descend;");
    g_string_append_printf(middle, "%s_work", side);
    for (char **line = lines; *line; line++) {
        if (**line != '[' && strstr(*line, middle->str))
            sum += strtod(strrchr(*line, ' '), NULL);
    }
    return sum;
}

static void check_abyss(const char *option, const char *scene)
{
    record_command(ARGV(ENGINE, CLOCK, option),
                   ARGV(staged(built("tests/counters/perf/overflow/abyss")), scene, "200"),
                   &(struct child_options){.unprivileged = true}, 0);

    const char *folded = folded_of(RECORDING, "samples");
    double left = count_whole(folded, "left");
    double right = count_whole(folded, "right");
    CHECK_THAT(left + right > 100, "%s: %g and %g samples", scene, left, right);
    CHECK_THAT(left + right >= 0.99 * folded_sum(folded, "_work"), "%s is cut", scene);
    CHECK_EQUAL(folded_sum(folded, ";left;.*right_work|;right;.*left_work"), 0);
    CHECK_NEAR(left / (left + right), 0.75, 0.1);
}

TEST(two_callers_above_one_deep_recursion_are_whole_and_apart)
{
    check_abyss(NULL, "main");
    check_abyss(NULL, "child");
}

TEST(they_are_with_the_trampoline_too)
{
    check_abyss("--return-counts", "thread");
    check_abyss("--return-counts", "child");
}

TEST(a_stack_beyond_the_usual_limit_is_whole)
{
    record_command(ARGV(ENGINE, CLOCK, "-F", "100"),
                   ARGV("sh", "-c", "ulimit -s 20000; exec \"$0\" main 80 40000",
                        built("tests/counters/perf/overflow/abyss")),
                   NULL, 0);

    const char *folded = folded_of(RECORDING, NULL);
    CHECK(folded_sum(folded, "^_start;.*;left;.*;left_work") > 0);
}

static double figure_of(const char *folded, const char *function)
{
    return folded_sum(folded, text(";%s$", function));
}

TEST(returns_tell_few_long_calls_from_many_short_ones)
{
    struct child *recorder =
        record_command(ARGV("--return-counts", CLOCK),
                       ARGV(built("tests/agents/runtime/paces"), "calls"), NULL, 0);
    char *rest;
    double seldom_time = strtod(child_stdout(recorder), &rest) * MILLISECONDS;
    double often_time = strtod(rest, NULL) * MILLISECONDS;
    const char *returns = folded_of(RECORDING, "returns");
    const char *times = folded_of(RECORDING, "returned-time");

    CHECK_EQUAL(figure_of(returns, "seldom"), 4);
    CHECK_NEAR(figure_of(returns, "often"), 190, 10);
    CHECK_NEAR(figure_of(times, "seldom") / seldom_time, 1, 0.15);
    CHECK_NEAR(figure_of(times, "often") / often_time, 1, 0.15);

    const char *flat = prof_top_output(ARGV("report", RECORDING, "--metric", "mean-duration"));
    CHECK_THAT(g_regex_match_simple("^ *(8[5-9]|9\\d|1[01]\\d)[.\\d]*ms .* seldom$", flat,
                                    G_REGEX_MULTILINE, 0),
               "%s", flat);
}

TEST(returns_belong_to_the_physical_function_and_samples_to_the_inlined_one)
{
    record_command(ARGV("--return-counts", CLOCK),
                   ARGV(built("tests/agents/runtime/paces"), "inlining"), NULL, 0);

    const char *returns = folded_of(RECORDING, "returns");
    const char *times = folded_of(RECORDING, "returned-time");

    CHECK(figure_of(folded_of(RECORDING, "samples"), "physical;inlined") > 0);
    CHECK(figure_of(returns, "physical") > 0);
    CHECK(figure_of(times, "physical") > 0);
    CHECK_EQUAL(figure_of(returns, "inlined"), 0);
    CHECK_EQUAL(figure_of(times, "inlined"), 0);
}

TEST(without_perf_events_it_uses_a_timer_says_so_and_is_right)
{
    struct child_options confined = {.unprivileged = true, .setup = refuse_perf_events};
    struct child *recorder =
        record_command(ARGV(ENGINE, "-F", "997"),
                       ARGV(staged(built("tests/workloads/scenes")), "split"), &confined, 0);
    const char *folded = folded_of(RECORDING, NULL);

    CHECK_CONTAINS(child_stderr(recorder), "using the signal engine");
    CHECK_CONTAINS(child_stderr(recorder), "seccomp filter");
    CHECK_NEAR(folded_sum(folded, ";split_thread;") / MILLISECONDS, 1000, 100);
    CHECK_NEAR(folded_percent(folded, ";start_thread;split_thread;sixty;leaf"), 60, 6);
    CHECK_NEAR(folded_percent(folded, ";start_thread;split_thread;thirty;leaf"), 30, 6);
    CHECK_NEAR(folded_percent(folded, ";start_thread;split_thread;ten;leaf"), 10, 6);
}

TEST(it_follows_threads_forks_spawns_and_execs)
{
    static const char *const workers[] = {"in_thread", "in_c11_thread", "in_child", "in_spawned"};

    struct child *recorder = record_command(
        ARGV(ENGINE, CLOCK), ARGV("env", built("tests/agents/runtime/paces"), "family"), NULL, 7);

    CHECK_CONTAINS(child_stderr(recorder), "lock waits are estimated by polling");
    CHECK(!strstr(child_stderr(recorder), "traced in the kernel"));

    const char *folded = folded_of(RECORDING, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(workers); i++) {
        double time = folded_sum(folded, text("^[^[].*;%s(;|$)", workers[i])) / MILLISECONDS;

        CHECK_THAT(fabs(time - 100) < 30, "%s has %g ms", workers[i], time);
    }
    CHECK_CONTAINS(prof_top_output(ARGV("report", RECORDING, "--thread", "blocker")), "in_thread");
}

TEST(a_program_that_uses_the_same_signal_is_undisturbed_and_still_sampled)
{
    static const char *const ways[] = {"read_signals", "raise_while_blocked",
                                       "handle_as_standard_c", "set_tiny_stack",
                                       "await_both_signals"};
    struct child *recorder = check_undisturbed(
        ARGV(ENGINE, CLOCK), ARGV(built("tests/agents/runtime/paces"), "signals"));
    const char *folded = folded_of(RECORDING, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        double time = folded_sum(folded, text(";%s;beside_own_signals", ways[i])) / MILLISECONDS;

        CHECK_THAT(time > 20, "%s has %g ms", ways[i], time);
    }
    CHECK_CONTAINS(child_stderr(recorder), "both SIGURG and SIGWINCH");
}

TEST(overflows_while_the_signal_is_blocked_are_counted_as_lost)
{
    struct child *recorder =
        record_command(ARGV(ENGINE, "-e", "cpu-clock", "-F", "1000"),
                       ARGV(built("tests/agents/runtime/paces"), "blocked"), NULL, 0);
    const char *lost = strstr(child_stderr(recorder), "lost ");

    REQUIRE(lost);
    CHECK_NEAR(atoi(lost + strlen("lost ")), 500, 150);
}

/* The handler's time must not go to raise(), in which its samples arrive. */
TEST(samples_that_a_handler_holds_up_go_to_no_other_function)
{
    struct child_options confined = {.unprivileged = true, .setup = refuse_perf_events};
    const char *paces = staged(built("tests/agents/runtime/paces"));

    struct child *recorder = record_command(ARGV(ENGINE), ARGV(paces, "blocked"), &confined, 0);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";raise") < 50 * MILLISECONDS);
    CHECK_CONTAINS(child_stderr(recorder), "lost ");
    CHECK_CONTAINS(prof_top_output(ARGV("report", RECORDING)), "[not sampled]");

    record_command(ARGV(ENGINE, "-e", "cpu-clock", "-F", "1000"), ARGV(paces, "often-blocked"),
                   NULL, 0);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";raise") < 5 * MILLISECONDS);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";often") > 5 * MILLISECONDS);
}

TEST(a_guard_page_within_the_stack_cuts_it_only_while_it_is_there)
{
    check_undisturbed(ARGV("--return-counts", CLOCK),
                      ARGV(built("tests/agents/runtime/paces"), "guard"));

    const char *folded = folded_of(RECORDING, NULL);
    CHECK(folded_sum(folded, "^\\[truncated\\].*;seldom") > 0);
    CHECK(folded_sum(folded, "^_start;.*;guard_own_stack;often") > 0);
}

TEST(one_library_in_the_place_of_another_gets_its_own_names)
{
    record_command(ARGV(ENGINE, CLOCK),
                   ARGV(built("tests/workloads/scenes"), "plugins",
                        built("tests/workloads/libfirst.so"), built("tests/workloads/libother.so")),
                   NULL, 0);

    const char *folded = folded_of(RECORDING, NULL);
    CHECK_NEAR(folded_percent(folded, ";plugins;.*first_work"), 75, 7);
    CHECK_NEAR(folded_percent(folded, ";plugins;.*other_work"), 25, 7);
}

/* prof-top is stopped meanwhile, so it comes to the mappings when they are all gone. */
TEST(private_files_keep_their_names_once_they_are_unmapped)
{
    REQUIRE(!child_run(ARGV("install", "-D", "-m", "700", "-t", scratch("private"),
                            built("tests/workloads/scenes"), built("tests/workloads/libfirst.so"),
                            built("tests/workloads/libother.so")),
                       NULL)
                 ->status);
    REQUIRE(chmod(scratch("private"), 0700) == 0);
    record_command(ARGV(ENGINE, CLOCK),
                   ARGV("sh", "-c", "kill -STOP $PPID; \"$@\"; kill -CONT $PPID", "sh",
                        scratch("private/scenes"), "plugins", scratch("private/libfirst.so"),
                        scratch("private/libother.so")),
                   NULL, 0);
    CHECK(folded_sum(folded_of(RECORDING, NULL), ";plugins;.*first_work") > 0);
}

TEST(an_exact_counter_leads_a_group_beside_another_event)
{
    record_command(ARGV(ENGINE, "-e", "{page-faults/period=100/,minor-faults},cpu-clock"),
                   ARGV(built("tests/agents/runtime/paces"), "faults"), NULL, 0);
    CHECK_NEAR(folded_sum(folded_of(RECORDING, NULL), ";main;touch$"), 30000, 1500);
    CHECK_NEAR(folded_sum(folded_of(RECORDING, "minor-faults"), ";main;touch$"), 30000, 1500);
}

TEST(the_stacks_of_another_preloaded_agent_lead_through_the_stubs)
{
    record_command(ARGV("--return-counts", CLOCK, "--agent", "pthread"),
                   ARGV(built("tests/agents/pthread/contend"), "computes"), NULL, 0);

    const char *folded = folded_of(RECORDING, "lock-blame");
    CHECK(folded_sum(folded, ";start_thread;.*hold_computing") >
          0.9 * folded_sum(folded, "hold_computing"));
}

TEST(the_command_outlives_a_killed_prof_top)
{
    struct child *recorder = start_recording(
        ARGV("--return-counts"), ARGV(built("tests/workloads/scenes"), "endless"), NULL);

    child_await_output(recorder, "ready");
    kill(recorder->pid, SIGKILL);
    child_wait(recorder);
    WAIT_UNTIL(strstr(child_stdout(recorder), "done"));
}
