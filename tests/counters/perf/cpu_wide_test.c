/* Filtered events on every CPU take over from the threads' own, while threads are short. */
#include "src/base/clock.h"
#include "tests/counters/perf/cpu_wide_rig.h"

TEST(processes_shorter_than_a_period_are_sampled_and_no_others)
{
    struct child *stranger = start_stranger();
    struct child *target = target_start(
        "wait=0," SHORT_CHILDREN ",wait=1,repeat=1200,children=1,spin=300,end,join,end,wait=2");
    struct rig *rig = attach_as(PT_CPU_WIDE_AUTO, target);

    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, strstr(rig->notes->str, ON_EVERY_CPU));

    uint64_t seen_before = rig->run_time, used_before = target_says(target, "used");
    run_beside(rig, target, 2, stranger);
    rig_stop(rig);
    CHECK_NEAR((double)(rig->run_time - seen_before) /
                   (double)(target_says(target, "used") - used_before),
               1, 0.2);
    CHECK_NEAR((double)rig->counters[0].counted / (double)target_says(target, "used"), 1, 0.15);
    CHECK_EQUAL(rig->counters[0].missed_time, 0);
    check_no_trace_of(stranger, rig);
}

TEST(a_target_of_a_few_long_threads_interrupts_nobody_else)
{
    struct child *target = target_start("wait=0,threads=8,spin=10000,end,join");
    struct rig *rig = attach_as(PT_CPU_WIDE_AUTO, target);

    rig_finish(rig, target);
    CHECK(rig->samples > 0);
    CHECK(!strstr(rig->notes->str, ON_EVERY_CPU));
}

TEST(the_threads_own_events_take_over_again_once_no_more_end)
{
    struct child *target = target_start("wait=0," SHORT_CHILDREN ",threads=1,tid=1,gate,"
                                        "spin=200000,end,wait=1,open,join,wait=2");
    struct rig *rig = attach_as(PT_CPU_WIDE_AUTO, target);
    size_t descriptors = open_descriptors();

    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, strstr(rig->notes->str, ON_EVERY_CPU));
    CHECK(open_descriptors() > descriptors);
    READ_UNTIL(rig, open_descriptors() == descriptors);
    rig_run_to(rig, target, 2);
    rig_stop(rig);
    CHECK_NEAR(rig_thread(rig, target_says(target, "tid1"))->value[0], 200e6, 30e6);
    CHECK_NEAR((double)rig->counters[0].counted / (double)target_says(target, "used"), 1, 0.2);
}

/* The kernel takes a thread's own events away at such an exec, and with them its records. */
TEST(a_setuid_program_is_never_sampled_without_its_mappings)
{
    struct child *target = target_start(
        text("wait=0," SHORT_CHILDREN ",wait=1,exec=%s,spin=100000,wait=2,spin=100000,wait=3",
             setuid_target()));
    struct rig *rig = attach_as(PT_CPU_WIDE_AUTO, target);
    struct seen_thread *thread = rig_thread(rig, target->pid);

    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, strstr(rig->notes->str, ON_EVERY_CPU));

    uint64_t before = thread->value[0];
    child_send(target, "\n");
    child_await_output(target, "waiting 2");
    READ_UNTIL(rig, g_str_equal(thread->name, "privileged"));
    CHECK(thread->value[0] - before < 40 * PT_MILLISECOND);
    before = thread->value[0];
    rig_run_to(rig, target, 3);
    rig_stop(rig);
    CHECK_NEAR(thread->value[0] - before, 100e6, 60e6);
}

TEST(events_that_could_flood_other_processes_stay_with_the_threads)
{
    struct child *target = target_start("wait=0,write=300");
    struct pt_sampler_options options = options_for(target);

    need_root();
    options.cpu_wide = PT_CPU_WIDE_ALWAYS;
    struct rig *rig = rig_start(options, text("cpu-clock,%s", watch(target, 0, 1000)));
    rig_finish(rig, target);
    CHECK_CONTAINS(rig->notes->str, "--cpu-wide always has no effect");
    CHECK_EQUAL(rig_counter(rig, "mem:")->counted, 300);
}
