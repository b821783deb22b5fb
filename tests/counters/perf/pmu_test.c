/* What takes real hardware counters. */
#include "counters/perf/event_attr.h"
#include "tests/counters/perf/rig.h"

static void need_pmu(void)
{
    struct perf_event_attr attr = pt_dummy_event_attr();

    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    if (pt_perf_event_try(&attr, 0, PT_ANY_CPU))
        check_skip("no hardware PMU");
}

TEST(cycles_come_with_instructions_and_stand_for_the_run_time)
{
    need_pmu();
    struct child *target = target_start("wait=0,threads=1,nap=100000,spin=500000,end,join");
    struct rig *rig = rig_attach(target, NULL);

    rig_finish(rig, target);
    struct seen_counter *cycles = rig_counter(rig, "cycles");
    CHECK_NEAR((double)rig_counter(rig, "instructions")->samples / (double)cycles->samples, 1, 0.2);
    CHECK(rig_counter(rig, "ipc")->announced.formula);
    CHECK_NEAR(rig_seen_share(rig), 1, 0.1);
    CHECK_NEAR(cycles->running, 500e6, 100e6);
}

TEST(cycles_with_a_fixed_period_stand_for_the_run_time)
{
    need_pmu();
    become_ordinary_user();
    struct child *target = target_start("wait=0,spin=500000");
    struct rig *rig = rig_attach(target, "cycles/period=1000000/");

    rig_finish(rig, target);
    CHECK_NEAR(rig_seen_share(rig), 1, 0.15);
}

TEST(multiplexed_counters_are_scaled)
{
    need_pmu();

    g_autoptr(GString) events = g_string_new("cycles/period=2000000,name=c0/");
    for (int i = 1; i < 20; i++)
        g_string_append_printf(events, ",cycles/period=2000000,name=c%d/", i);
    struct child *target = target_start("pin,wait=0,spin=1000000,wait=1,spin=1000000");
    struct rig *alone = rig_attach(target, "cycles/period=2000000/");
    rig_run_to(alone, target, 1);
    rig_stop(alone);
    struct rig *rig = rig_attach(target, events->str);
    rig_finish(rig, target);

    for (int i = 0; i < 20; i++) {
        CHECK(rig->counters[i].running < rig->counters[i].enabled * 0.9);
        CHECK_NEAR((double)rig->counters[i].value / (double)alone->counters[0].value, 1, 0.25);
    }
}

/* Some PMUs refuse such a group at once, and the others accept one that is just too large. */
TEST(a_group_that_is_too_large_is_never_silent)
{
    need_pmu();

    g_autoptr(GString) members = g_string_new("cycles");
    for (int size = 2; size < MAX_COUNTERS - 2; size++) {
        struct child *target = target_start("wait=0,spin=150000");
        struct rig *rig = NULL;

        g_string_append_printf(members, ",instructions/name=i%d/", size);
        struct pt_error *error = rig_try(options_for(target), text("{%s}", members->str), &rig);
        if (error) {
            CHECK_CONTAINS(error->cause, "does not fit into the group");
            return;
        }
        rig_finish(rig, target);
        CHECK(!rig->samples == !!strstr(rig->notes->str, "never runs"));
    }
    CHECK_THAT(false, "no group was too large");
}

TEST(a_pinned_event_without_a_counter_is_never_silent)
{
    need_pmu();

    g_autoptr(GString) events = g_string_new(NULL);
    for (int i = 0; i < 24; i++)
        g_string_append_printf(events, "cycles/period=2000000,name=c%d/D,", i);
    struct child *target = target_start("pin,wait=0,spin=50000,wait=1");
    struct rig *rig = rig_attach(target, events->str);

    rig_run_to(rig, target, 1);
    rig_stop(rig);
    CHECK_CONTAINS(rig->notes->str, "is pinned, and has stopped");
}

TEST(a_precise_sample_fits_a_record)
{
    need_pmu();
    struct child *target = target_start("wait=0,spin=50000");
    struct rig *rig = rig_attach(target, "cpu-clock:pp");

    rig_finish(rig, target);
    CHECK(rig->with_stack >= 20);
    CHECK_EQUAL(rig->lost, 0);
}
