/* A thread that has waited for long must not come to look parked. */
#include "tests/idleness/rig.h"

static double serial_sum(const char *recording, const char *metric)
{
    return folded_sum(prof_top_output(ARGV("report", recording, "--format", "folded", "--metric",
                                           metric, "--from", "29")),
                      ";serial_phase");
}

/* A pool, since a thread at a barrier is never taken to be parked. */
TEST(a_serial_phase_of_30_s_is_still_blamed_at_its_end)
{
    struct outcome outcome = profile_phases("phases", ARGV("pool", "1", "30000", "crowd"), NULL);

    check_serial_phase_is_blamed(outcome);
    CHECK_NEAR(serial_sum(outcome.recording, "idleness") /
                   serial_sum(outcome.recording, "cpu-clock"),
               1, 0.1);
}
