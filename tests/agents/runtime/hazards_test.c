/* The trampoline in the very frames where it could do harm. It runs on AArch64 too. */
#include "tests/agents/runtime/rig.h"

/* The lazy resolver has instructions at which no stack can be had, and returns then go uncounted.
 */
__attribute__((constructor)) static void bind_now(void)
{
    g_setenv("LD_BIND_NOW", "1", true);
}

/* That sample() returned into @caller shows that the trampoline was moved there. */
static void check_marked(const char *returns, const char *caller, int times)
{
    double seen = folded_sum(returns, text("%s(;[^;]*Guard)?;sample$", caller));

    CHECK_THAT(seen == times, "%s was marked %g times, not %d:\n%s", caller, seen, times, returns);
}

TEST(results_jumps_coroutines_backtraces_forks_and_signals_are_as_without_it)
{
    check_undisturbed(ARGV(AT_EVERY_FAULT),
                      ARGV(built("tests/agents/runtime/hazards"), "1", "0", "results", "jumps",
                           "coroutines", "backtraces", "forks", "signals"));

    const char *returns = folded_of(RECORDING, "returns");
    CHECK_EQUAL(folded_sum(returns, ";narrow_vector$"), 1);
    CHECK_EQUAL(folded_sum(returns, ";x87_pair$"), 1);
    CHECK_EQUAL(folded_sum(returns, ";integer_pair$"), 1);
    check_marked(returns, ";jump_from", 10);
    CHECK_EQUAL(folded_sum(returns, ";jump_from$"), 0);
    CHECK_EQUAL(folded_sum(returns, ";scene_jumps;last_of_chain$"), 4);
    check_marked(returns, ";run_coroutine;switch_to", 16);
    CHECK_EQUAL(folded_sum(returns, ";trace_from$"), 5 + 5 + 71);
    CHECK(folded_sum(returns, ";fork_and_return$") >= 1);
    check_marked(returns, ";vfork_and_call", 1);
    check_marked(returns, ";raise_marked", 7);
    check_marked(returns, ";sample_on_small_stack", 1);
}

TEST(a_c_program_with_a_cxx_plugin_throws_exits_and_is_cancelled_as_without_it)
{
    check_undisturbed(ARGV(AT_EVERY_FAULT),
                      ARGV(built("tests/agents/runtime/hazards"), "1", "0", "throws", "threads"));

    const char *returns = folded_of(RECORDING, "returns");
    check_marked(returns, ";open_beside", 3);
    check_marked(returns, "::thrower", 3);
    check_marked(returns, "::rethrower", 2);
    check_marked(returns, "::marked_while_unwinding", 1);
    check_marked(returns, ";exit_through_handler", 1);
    check_marked(returns, "::leave_thread", 2);
    check_marked(returns, "::await_cancellation", 2);
}

TEST(a_stripped_program_with_its_own_unwinder_throws_as_without_it)
{
    check_undisturbed(ARGV(AT_EVERY_FAULT),
                      ARGV(built("tests/agents/runtime/hazards_with_throws"), "1", "0", "throws"));
    CHECK(folded_sum(folded_of(RECORDING, "returns"), ".") >= 9);
}

TEST(a_sample_at_the_stubs_entry_is_the_callers_and_one_inside_is_dropped_and_counted)
{
    check_undisturbed(ARGV(AT_EVERY_FAULT),
                      ARGV(built("tests/agents/runtime/hazards"), "1", "0", "landings"));

    const char *returns = folded_of(RECORDING, "returns");
    const char *faults = folded_of(RECORDING, NULL);
    const char *report = prof_top_output(ARGV("report", RECORDING, "--limit", "1"));

    CHECK_EQUAL(folded_sum(returns, ";fault_at_return$"), 10);
    CHECK_EQUAL(folded_sum(returns, ";fault_in_stub$"), 10);
    CHECK_THAT(folded_sum(faults, ";main;scene_landings$") >= 10, "%s", faults);
    CHECK_EQUAL(folded_sum(faults, "pt_stub"), 0);
    CHECK_THAT(g_regex_match_simple("dropped:\\s+\\d\\d", report, 0, 0), "%s", report);
}

TEST(coroutines_that_copy_their_stacks_keep_their_own_callers)
{
    struct child *recorder =
        check_undisturbed(ARGV(AT_EVERY_FAULT), ARGV(built("tests/agents/runtime/copied_stacks")));
    const char *faults = folded_of(RECORDING, NULL);
    const char *returns = folded_of(RECORDING, "returns");

    /* Each has a sample in each of its 20 turns, and one more in every other. */
    CHECK_THAT(folded_sum(faults, "^_start;.*;first;.*_by_first;sample$") == 29 &&
                   folded_sum(faults, "^_start;.*;second;.*_by_second;sample$") == 29,
               "%s", faults);
    CHECK_THAT(!folded_sum(returns, ";first;.*_by_second|;second;.*_by_first"), "%s", returns);
    CHECK_EQUAL(folded_sum(returns, ";sample$"), 2 * 29);
    CHECK_EQUAL(folded_sum(returns, ";take_turn$"), 0);
    CHECK_CONTAINS(child_stderr(recorder), "switches stacks");
}
