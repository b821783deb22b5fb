/* The times of inherited counters, whose threads may end. */
#include "tests/counters/perf/rig.h"
#include "tests/model/settings.h"

/* From Linux 6.12, the first thread's next sample reports the ended thread's time as well. */
TEST(an_ended_threads_time_is_seen_once)
{
    model_configure(ARGV("PMU_MODEL=skylake"));
    struct child *target =
        target_start("pin,wait=0,spin=50000,threads=1,spin=300000,end,join,spin=100000");
    struct rig *rig = rig_attach(target, NULL);

    rig_finish(rig, target);
    CHECK(rig_counter(rig, "cycles")->samples > 100);
    CHECK_NEAR(rig_seen_share(rig), 1, 0.25);
}

/* Level 3 has two of these take turns, and each counts nanoseconds. */
TEST(counters_that_take_turns_are_scaled_in_short_threads)
{
    model_configure(ARGV("PMU_MODEL=sapphirerapids"));
    struct child *target = target_start("wait=0,repeat=30,threads=2,spin=5000,end,join,end");
    struct rig *rig = rig_attach(target, "cycles,branch-misses:ppp,branches:ppp");

    rig_finish(rig, target);
    CHECK_NEAR((double)rig_counter(rig, "branches:ppp")->counted / (double)rig->cpu_time, 1, 0.1);
}

/* With the earlier turns in mind, the later samples would weigh over half as much again. */
TEST(a_counter_that_no_longer_takes_turns_is_no_longer_scaled)
{
    model_configure(ARGV("PMU_MODEL=sapphirerapids"));
    struct child *target = target_start("pin,wait=0,spin=300000,wait=1,spin=100000");
    struct rig *rig = rig_attach(target, "cycles,branch-misses:ppp,branches:ppp");
    const struct seen_counter *kept;

    rig_run_to(rig, target, 1);
    REQUIRE_OK(pt_sampler_drop(rig->sampler, "branch-misses:ppp"));
    READ_UNTIL(rig, rig_counter(rig, "branch-misses:ppp")->announced.dropped);
    kept = rig_counter(rig, "branches:ppp");
    CHECK(kept->running < kept->enabled * 3 / 4);

    struct seen_counter before = *kept;
    rig_finish(rig, target);
    CHECK_NEAR((double)(kept->value - before.value) / (double)(kept->enabled - before.enabled), 1,
               0.25);
}
