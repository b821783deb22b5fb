/* The real program, without privileges, on a workload that measures its own serial phases. */
#include <sched.h>
#include <stdlib.h>

#include "tests/agents/pthread/run_phases.h"

static const char *const passive[] = {"OMP_WAIT_POLICY=passive", NULL};
/* On a busy machine, a thread that yields as it spins gets a sample only now and then. */
static const char *const active[] = {"OMP_WAIT_POLICY=active", "KMP_USE_YIELD=0", NULL};

TEST(a_serial_phase_at_a_barrier_is_blamed)
{
    check_serial_phase_is_blamed(profile_phases("phases", ARGV("barrier", "2", "200"), NULL));
}

TEST(a_serial_phase_of_a_pool_is_blamed)
{
    check_serial_phase_is_blamed(profile_phases("phases", ARGV("pool", "2", "200"), NULL));
}

TEST(the_holder_of_a_spin_lock_is_blamed)
{
    check_serial_phase_is_blamed(profile_phases("phases", ARGV("spin-lock", "1", "400"), NULL));
}

TEST(libgomp_asleep)
{
    check_serial_phase_is_blamed(profile_phases("phases", ARGV("openmp", "2", "200"), passive));
}

static void check_spinning_team(const char *program)
{
    struct outcome outcome = profile_phases(program, ARGV("openmp", "1", "500"), active);

    check_serial_phase_is_blamed(outcome);
    CHECK_THAT(folded_sum(folded_of(outcome.recording, NULL), "^(?!.*_phase)") > 0,
               "no sample caught the other thread spinning");
}

TEST(libgomp_spinning)
{
    check_spinning_team("phases");
}

TEST(libomp_spinning)
{
    check_spinning_team("phases-libomp");
}

/* The waiting thread never runs while we watch, so only the barrier tells it from a parked one. */
TEST(attaching_in_the_midst_of_a_serial_phase)
{
    check_serial_phase_is_blamed(
        profile_phases("phases", ARGV("barrier", "1", "300", "midway"), NULL));
    check_serial_phase_is_blamed(
        profile_phases("phases", ARGV("openmp", "1", "300", "midway"), passive));
    check_serial_phase_is_blamed(
        profile_phases("phases-libomp", ARGV("openmp", "1", "300", "midway"), passive));
}

TEST(a_thread_that_is_found_at_a_held_mutex_is_not_parked)
{
    check_serial_phase_is_blamed(
        profile_phases("phases", ARGV("mutex", "1", "300", "midway"), NULL));
}

TEST(a_starved_consumer_is_not_parked)
{
    struct outcome outcome = profile_phases("phases", ARGV("trickle", "32", "2"), NULL);

    CHECK(folded_sum(outcome.idleness, ";serial_phase") > 0);
}

TEST(a_nap_on_a_condition_is_no_idleness)
{
    struct outcome outcome = profile_phases("phases", ARGV("nap", "1", "0"), NULL);

    CHECK(folded_sum(outcome.idleness, "") <
          folded_sum(folded_of(outcome.recording, "off-cpu"), "") / 10);
}

TEST(parked_threads_a_reader_and_a_join_change_nothing)
{
    check_serial_phase_is_blamed(
        profile_phases("phases", ARGV("barrier", "2", "200", "crowd"), NULL));

    /* On two CPUs one waiter fills the only free one, so the crowd must be tried without it too. */
    struct outcome alone =
        profile_phases("phases", ARGV("barrier", "1", "300", "crowd", "alone"), NULL);
    CHECK_NEAR(folded_sum(folded_of(alone.recording, NULL), ";serial_phase") / alone.serial_time, 1,
               0.1);
    CHECK_NEAR(folded_sum(alone.idleness, "serial_phase") / alone.serial_time, 0, 0.05);
}

TEST(one_usable_cpu_is_never_idle_while_a_thread_works)
{
    cpu_set_t all, one;

    REQUIRE(sched_getaffinity(0, sizeof(all), &all) == 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);

    struct child *target = start_phases("phases", ARGV("barrier", "1", "200"), NULL);
    REQUIRE(sched_setaffinity(0, sizeof(all), &all) == 0);

    struct outcome outcome = profile_to_the_end(target);
    CHECK_NEAR(folded_sum(folded_of(outcome.recording, NULL), ";serial_phase") /
                   outcome.serial_time,
               1, 0.1);
    CHECK_EQUAL(folded_sum(outcome.idleness, "serial_phase"), 0);
}

static bool is_recorded(const char *metric, const char *part)
{
    return strstr(child_stdout(child_run(ARGV(built("prof-top"), "report", scratch("out.prof"),
                                              "--format", "folded", "--metric", metric),
                                         NULL)),
                  part);
}

TEST(waiting_for_a_thread_in_io_is_nothing_running)
{
    struct child *target = start_phases("phases", ARGV("barrier", "1", "1", "midway"), NULL);

    record_process(target->pid, scratch("out.prof"), NULL,
                   &(struct child_options){.unprivileged = true});
    WAIT_UNTIL(is_recorded("idleness", "[nothing running]"));
    CHECK_NEAR(folded_percent(folded_of(scratch("out.prof"), "idleness"), "nothing running"), 100,
               0.01);
}

TEST(a_thread_that_has_been_woken_is_not_waiting)
{
    struct outcome outcome = profile_phases("phases", ARGV("relay", "20000", "0"), NULL);

    CHECK_THAT(folded_sum(outcome.idleness, "nothing running") < 0.05 * outcome.waited_time,
               "in %.0f ns:\n%s", outcome.waited_time, outcome.idleness);
}

TEST(off_cpu_is_under_the_thread_that_blocked)
{
    struct outcome outcome = profile_phases("phases", ARGV("barrier", "2", "200"), NULL);
    const char *helper = prof_top_output(ARGV("report", outcome.recording, "--format", "folded",
                                              "--metric", "off-cpu", "--thread", "helper"));

    CHECK_NEAR(folded_sum(helper, "") / outcome.waited_time, 1, 0.1);
    CHECK_CONTAINS(prof_top_output(ARGV("report", outcome.recording)),
                   "lock waits are estimated by polling");
}

TEST(threads_of_an_undumpable_program_are_still_seen_to_block)
{
    struct child *recorder = child_run(ARGV(prof_top(), "record", "-o", "out.prof", "--",
                                            staged(built("tests/agents/pthread/phases")), "barrier",
                                            "2", "300", "undumpable"),
                                       &(struct child_options){.unprivileged = true});
    const char *waited = strstr(child_stdout(recorder), "waited ");
    const char *helper = prof_top_output(ARGV("report", "out.prof", "--format", "folded",
                                              "--metric", "off-cpu", "--thread", "helper"));

    REQUIRE(waited);
    CHECK_NEAR(folded_sum(helper, "") / 1e6 / g_ascii_strtod(waited + strlen("waited "), NULL), 1,
               0.2);
    CHECK_CONTAINS(child_stderr(recorder), "every wait is unclassified");
}
