/* Serial phases that last long. */
#include "tests/agents/pthread/run_phases.h"

static double serial_sum(const char *recording, const char *metric)
{
    return folded_sum(prof_top_output(ARGV("report", recording, "--format", "folded", "--metric",
                                           metric, "--from", "29")),
                      ";serial_phase");
}

/* A thread that has waited for long must not come to look parked. One at a barrier never could. */
TEST(a_serial_phase_of_30_s_is_still_blamed_at_its_end)
{
    struct outcome outcome =
        profile_phases("phases", ARGV("pool", "1", "30000", "crowd", "wall"), NULL);

    check_serial_phase_is_blamed(outcome);
    CHECK_NEAR(serial_sum(outcome.recording, "idleness") /
                   serial_sum(outcome.recording, "cpu-clock"),
               1, 0.1);
}

TEST(libomp_yielding_as_it_spins)
{
    check_serial_phase_is_blamed(profile_phases(
        "phases-libomp", ARGV("openmp", "1", "20000", "wall"), ARGV("OMP_WAIT_POLICY=active")));
}
