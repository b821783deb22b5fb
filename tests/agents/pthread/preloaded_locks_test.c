/* Level 3 of the pthread agent, through the whole program and without privileges. */
#include <signal.h>

#include "tests/support/folded.h"

#define RECORD "record", "--agent", "pthread", "-o", "out.prof", "--"

static const struct child_options unprivileged = {.unprivileged = true};

struct outcome {
    const char *output;
    const char *messages;
    const char *wait; /* folded stacks */
    const char *blame;
};

static const char *workload(const char *name)
{
    return staged(built(text("tests/agents/pthread/%s", name)));
}

static struct outcome outcome_of(struct child *recorder)
{
    REQUIRE_THAT(child_wait(recorder) == 0, "%s", child_stderr(recorder));
    CHECK_CONTAINS(child_stderr(recorder), "lock waits are timed inside the program");
    return (struct outcome){child_stdout(recorder), child_stderr(recorder),
                            folded_of("out.prof", "lock-wait"),
                            folded_of("out.prof", "lock-blame")};
}

#define PROFILE(...) outcome_of(child_start(ARGV(prof_top(), RECORD, __VA_ARGS__), &unprivileged))

static double measured(const struct outcome *outcome, const char *name)
{
    const char *line = strstr(outcome->output, text("%s ", name));

    REQUIRE_THAT(line, "no %s in: %s", name, outcome->output);
    return g_ascii_strtod(line + strlen(name), NULL);
}

static void check_share(const char *folded, const char *pattern, double least)
{
    CHECK_THAT(folded_percent(folded, pattern) >= least, "%s has under %g%% of:\n%s", pattern,
               least, folded);
}

static void check_totals(const struct outcome *outcome, double waited)
{
    CHECK(waited > 0);
    CHECK_NEAR(folded_sum(outcome->wait, ""), waited, waited / 10);
    CHECK_NEAR(folded_sum(outcome->blame, ""), waited, waited / 10);
}

static void check_listed(const char *lock)
{
    const char *flat = prof_top_output(ARGV("report", "out.prof", "--metric", "lock-wait"));

    CHECK_THAT(g_regex_match_simple(text("^ *(100|99).* %s$", lock), flat, G_REGEX_MULTILINE, 0),
               "%s is not the only lock in:\n%s", lock, flat);
}

static struct outcome check_scene(const char *scene, const char *lock, const char *culprit)
{
    struct outcome outcome = PROFILE(workload("contend"), scene, "30");

    check_totals(&outcome, measured(&outcome, lock));
    check_share(outcome.blame, text("^[^[].*;slow_thread;%s(;|$)", culprit), 90);
    check_share(outcome.wait, "^[^[].*;quick_thread;pass_\\w+$", 90);
    check_listed(lock);
    CHECK(!strstr(outcome.messages, "did not load"));
    return outcome;
}

TEST(a_holder_that_computes_is_blamed_where_it_computes)
{
    struct outcome outcome = check_scene("computes", "first_lock", "hold_computing");

    CHECK(folded_sum(outcome.blame, ";hold_computing;compute") > 0);
}

TEST(and_so_it_is_while_it_waits_for_a_cpu)
{
    check_share(PROFILE(workload("hard_cases"), "jostled").blame, ";jostled;compute", 60);
}

TEST(the_preloaded_library_is_never_blamed)
{
    const char *blame = PROFILE(workload("nested_locks")).blame;

    /* The library's unlock ends with a jump to libc's. */
    check_share(folded_of("out.prof", NULL), ";hold_outer;(__)?pthread_mutex_", 50);
    CHECK(folded_sum(folded_of("out.prof", NULL), ";hold_outer;pthread_mutex_") > 0);
    check_share(blame, ";hold_outer(;|$)", 90);
    CHECK_THAT(!folded_sum(blame, "pt_track|_slowly"), "%s", blame);
}

TEST(a_holder_that_sleeps_is_blamed)
{
    check_scene("sleeps", "first_lock", "hold_sleeping");
}

TEST(a_holder_that_unlocks_by_a_tail_call_is_blamed)
{
    check_scene("tail-calls", "first_lock", "call_tail_caller;hold_tail_calling");
}

TEST(a_holder_that_sleeps_and_unlocks_by_a_tail_call_is_blamed)
{
    check_scene("sleeps-and-tail-calls", "first_lock",
                "call_sleeping_tail_caller;hold_sleeping_tail_calling");
}

TEST(two_locks_each_have_their_own_culprit)
{
    struct outcome outcome = PROFILE(workload("contend"), "two-locks", "30");
    double first = measured(&outcome, "first_lock");
    double second = measured(&outcome, "second_lock");

    check_totals(&outcome, first + second);
    CHECK_NEAR(folded_sum(outcome.blame, ";hold_computing"), first, first / 10);
    CHECK_NEAR(folded_sum(outcome.blame, ";hold_second"), second, second / 10);

    const char *flat = prof_top_output(ARGV("report", "out.prof", "--metric", "lock-blame"));
    CHECK_CONTAINS(flat, " first_lock\n");
    CHECK_CONTAINS(flat, " second_lock\n");
    CHECK_CONTAINS(prof_top_output(ARGV("report", "out.prof")), "\nLocks, by wait:\n");
}

TEST(the_holder_of_a_std_mutex_is_blamed)
{
    needed_program("g++");

    struct outcome outcome = PROFILE(workload("std_mutex"));
    check_totals(&outcome, measured(&outcome, "first_lock"));
    check_share(outcome.blame, ";main;hold_computing", 90);
    check_listed("first_lock");
}

TEST(a_recursive_mutex_is_blamed_on_its_outermost_holder)
{
    check_scene("nests", "nested_lock", "hold_nesting$");
}

TEST(a_slow_writer_is_blamed)
{
    check_scene("writes", "shared_lock", "hold_writing");
}

TEST(a_slow_reader_is_blamed)
{
    check_scene("reads", "shared_lock", "hold_reading");
}

TEST(a_semaphore_that_is_given_back_is_a_lock)
{
    check_scene("permits", "permit", "hold_permit");
}

TEST(waits_that_run_out_are_blamed_on_a_holder_that_only_tried)
{
    check_scene("times-out", "first_lock", "hold_tried");
}

TEST(spinning_is_waiting)
{
    check_scene("spins", "spin_lock", "hold_spin");
}

TEST(holds_that_never_end_are_blamed_meanwhile)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "stuck");
    double stuck = folded_sum(outcome.wait, ";lock_forwards$");

    CHECK(stuck > 0);
    CHECK_NEAR(folded_sum(outcome.blame, ";lock_backwards$"), stuck, stuck / 2);
    CHECK(folded_sum(outcome.blame, ";never_let_go") > 0);
    CHECK_NEAR(folded_sum(outcome.blame, ""), folded_sum(outcome.wait, ""), stuck / 100);
}

TEST(a_storm_of_waits_is_summed_and_hides_no_long_one)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "storm");
    double total = folded_sum(outcome.wait, "");
    double longest = folded_sum(outcome.wait, ";victim$");

    CHECK_CONTAINS(outcome.messages, "lost 0");
    CHECK(longest > 0 && total - longest > 100000 * 10);
    CHECK(total <= measured(&outcome, "waited"));
    CHECK(folded_sum(outcome.blame, ";outlast") >= 0.9 * longest);
    CHECK_NEAR(folded_sum(outcome.blame, ""), total, total / 100);
}

TEST(children_are_followed_through_fork_and_exec)
{
    struct outcome outcome = PROFILE("sh", "-c", text("%s forks; true", workload("hard_cases")));
    double waited = measured(&outcome, "waited");

    CHECK_NEAR(folded_sum(outcome.blame, ";in_child;hold_once"), waited, waited / 10);
}

TEST(conditions_barriers_and_signals_cause_idleness_and_no_lock_wait)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "phases");
    const char *off_cpu = folded_of("out.prof", "off-cpu");
    double waited = measured(&outcome, "waited");

    CHECK(folded_sum(outcome.wait, "") < waited / 10);
    CHECK(folded_sum(off_cpu, ";await_phases;at_barrier;.condition.$") > 0);
    CHECK(folded_sum(off_cpu, ";await_phases;at_condition;.condition.$") > 0);
    CHECK(folded_sum(off_cpu, ";await_phases;at_semaphore;.condition.$") > 0);
    CHECK_NEAR(folded_sum(off_cpu, ";await_phases;at_"), waited, waited / 5);
    if (g_get_num_processors() > 1)
        CHECK_NEAR(folded_sum(folded_of("out.prof", "idleness"), ";serial_phase"), 300e6, 60e6);
}

TEST(a_signalled_thread_waits_for_its_mutex)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "lingers");

    check_totals(&outcome, measured(&outcome, "waited"));
    check_share(outcome.wait, ";await_signal$", 90);
    check_share(outcome.blame, ";signal_and_linger", 90);
}

TEST(a_thread_whose_condition_times_out_waits_for_its_mutex)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "overdue");

    check_totals(&outcome, measured(&outcome, "waited"));
    check_share(outcome.wait, ";time_out$", 90);
    check_share(outcome.blame, ";hold_past_limit", 90);
}

TEST(results_errno_cancellation_and_symbol_versions_stay_as_they_were)
{
    const char *program = workload("lock_semantics");
    struct child *alone = child_run(ARGV(program), &unprivileged);
    struct outcome outcome = PROFILE(program);

    CHECK_EQUAL(alone->status, 0);
    CHECK_TEXT(outcome.output, child_stdout(alone));
    CHECK_CONTAINS(outcome.output, "a condition: cancelled");
    CHECK_CONTAINS(outcome.output, "a mutex: returned");
    CHECK_CONTAINS(outcome.output, "a free semaphore: cancelled");
    CHECK(!strstr(outcome.output, "overwritten"));
    CHECK(folded_sum(outcome.wait, "(^|;)wait_for_mutex$") > 0);
}

static bool has_segment_of(pid_t creator)
{
    return g_regex_match_simple(text("^ *(\\S+ +){4}%d ", creator), file_text("/proc/sysvipc/shm"),
                                G_REGEX_MULTILINE, 0);
}

TEST(the_program_outlives_prof_top_and_nothing_stays_behind)
{
    struct child *recorder =
        child_start(ARGV(prof_top(), RECORD, workload("contend"), "sleeps", "10"), &unprivileged);

    child_await_output(recorder, "ready");
    kill(recorder->pid, SIGKILL);
    WAIT_UNTIL(child_has_ended(recorder));
    CHECK(has_segment_of(recorder->pid));
    child_send(recorder, "\n");
    WAIT_UNTIL(strstr(child_stdout(recorder), "permit 0"));
    WAIT_UNTIL(!has_segment_of(recorder->pid));
}

static const char *contend_built_with(const char *flag)
{
    struct child *compiler =
        child_run(ARGV(needed_program("gcc"), flag, "-D_GNU_SOURCE", "-I", source_file("."),
                       source_file("tests/agents/pthread/contend.c"), "-o", "variant"),
                  NULL);

    REQUIRE_THAT(compiler->status == 0, "%s", child_stderr(compiler));
    return scratch("variant");
}

TEST(a_program_that_guards_a_page_of_its_stack_still_runs)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "guarded");

    check_totals(&outcome, measured(&outcome, "waited"));
}

TEST(a_program_with_a_sanitizer_still_runs)
{
    struct outcome outcome = PROFILE(contend_built_with("-fsanitize=address"), "sleeps", "10");

    CHECK(folded_sum(outcome.blame, ";hold_sleeping") > 0);
}

TEST(a_static_program_is_reported)
{
    struct outcome outcome = PROFILE(contend_built_with("-static"), "sleeps", "2");

    CHECK_CONTAINS(outcome.messages, "did not load the pthread agent");
}

TEST(a_program_that_escapes_the_library_is_reported)
{
    struct outcome outcome = PROFILE("env", "-u", "LD_PRELOAD", workload("contend"), "sleeps", "2");

    CHECK_CONTAINS(outcome.messages, "did not load the pthread agent");
}

TEST(so_is_a_child_that_it_forks)
{
    struct outcome outcome = PROFILE("env", "-u", "LD_PRELOAD", workload("hard_cases"), "daemon");

    CHECK_CONTAINS(outcome.messages, "did not load the pthread agent");
}

TEST(reports_that_make_no_sense_spoil_nothing_else)
{
    struct outcome outcome = PROFILE(workload("hard_cases"), "rubbish");
    double waited = measured(&outcome, "waited");

    CHECK_NEAR(folded_sum(outcome.blame, ";hold_once"), waited, waited / 10);
    CHECK_CONTAINS(outcome.messages, "unknown threads");
}

/* Real programs */

TEST(sysbench_threads_keep_one_another_waiting_for_one_mutex)
{
    const char *sysbench = needed_program("sysbench");
    struct outcome one = PROFILE(sysbench, "mutex", "--threads=8", "--mutex-num=1",
                                 "--mutex-locks=1500000", "--mutex-loops=0", "run");
    double waited = folded_sum(one.wait, "");

    check_share(one.wait, "^[^[].*start_thread;sysbench", 90);
    check_share(one.blame, "^[^[].*start_thread;sysbench", 80);
    CHECK_NEAR(folded_sum(one.blame, ""), waited, waited / 100);
    /* Its threads' run times, in milliseconds, bound their waiting. */
    CHECK(waited > 0 && waited < measured(&one, "sum:") * 1e6);
    check_listed("mutex 0x\\w+");
}

TEST(pigz_waits_for_its_compressors_and_not_for_locks)
{
    const char *pigz = needed_program("pigz");
    struct outcome outcome =
        PROFILE("sh", "-c", text("seq 700000 >plain && %s -k -p 2 plain", pigz));
    const char *off_cpu = folded_of("out.prof", "off-cpu");

    CHECK(folded_sum(off_cpu, "start_thread;pigz") > 0);
    CHECK(folded_sum(outcome.wait, "") < folded_sum(off_cpu, "pigz") / 2);
    CHECK_EQUAL(child_run(ARGV("sh", "-c", "gzip -dc plain.gz | cmp - plain"), NULL)->status, 0);
}
