/* Samples the whole machine and changes its settings, so it runs only in the emulated guest. */
#include <stdio.h>
#include <unistd.h>

#include "src/os/system.h"
#include "tests/counters/perf/rig.h"

static void write_setting(const char *name, long value)
{
    FILE *file = fopen(text("/proc/sys/kernel/%s", name), "we");

    REQUIRE(file);
    fprintf(file, "%ld\n", value);
    REQUIRE(fclose(file) == 0);
}

static void restore_paranoia(void *level)
{
    write_setting("perf_event_paranoid", GPOINTER_TO_INT(level));
}

TEST(the_whole_machine_has_old_and_new_processes_and_no_idle_time)
{
    need_guest();
    struct child *old = target_start("wait=0,spin=200000,nap=500000,wait=1");
    struct rig *rig = rig_start(
        (struct pt_sampler_options){.target = PT_TARGET_MACHINE, .context_switches = true},
        "cpu-clock");
    struct child *young = target_start("wait=0,spin=400000,wait=1");

    rig_run_to(rig, old, 1);
    rig_run_to(rig, young, 1);
    rig_stop(rig);
    CHECK_NEAR(rig_thread(rig, old->pid)->value[0], 200e6, 20e6);
    CHECK_NEAR(rig_thread(rig, young->pid)->value[0], 400e6, 40e6);
    CHECK_TEXT(rig_thread(rig, young->pid)->name, "target");
    CHECK_NEAR(rig_seen_share(rig), 1, 0.1);
    CHECK(rig_thread(rig, 0)->value[0] < 50e6);
}

TEST(a_process_that_is_running_at_the_start_has_its_mappings)
{
    need_guest();
    struct child *busy = target_start("wait=0,spin=60000000");

    child_send(busy, "\n");
    struct rig *rig =
        rig_start((struct pt_sampler_options){.target = PT_TARGET_MACHINE}, "cpu-clock");
    READ_UNTIL(rig, rig_thread(rig, busy->pid)->samples >= 10);
    rig_check_all_samples_mapped(rig);
}

TEST(paranoia_is_named_as_the_cause)
{
    struct rig *rig;

    need_guest();
    check_defer(restore_paranoia, GINT_TO_POINTER(pt_system_setting("perf_event_paranoid", 2)));
    for (int level = 2; level <= 3; level++) {
        write_setting("perf_event_paranoid", level);
        REQUIRE(!seteuid(1));
        struct pt_error *error =
            rig_try((struct pt_sampler_options){.target = PT_TARGET_MACHINE}, NULL, &rig);
        REQUIRE(!seteuid(0) && error);
        CHECK_CONTAINS(error->cause, level == 2 ? "whole machine: perf_event_paranoid is 2"
                                                : "is 3, which forbids all sampling");
        CHECK_CONTAINS(error->remedy, level == 2 ? "paranoid=0" : "paranoid=2");
    }
}

static void restore_rate(void *rate)
{
    write_setting("perf_event_max_sample_rate", GPOINTER_TO_INT(rate));
    write_setting("perf_cpu_time_max_percent", 0);
}

TEST(throttling_is_reported)
{
    need_guest();
    check_defer(restore_rate, GINT_TO_POINTER(pt_system_setting("perf_event_max_sample_rate", 1)));
    write_setting("perf_cpu_time_max_percent", 99); /* at 0 the rate cannot be set */
    write_setting("perf_event_max_sample_rate", 500);
    struct child *target = target_start("wait=0,spin=100000");
    struct rig *rig = rig_attach(target, "cycles/period=100000/");

    rig_finish(rig, target);
    CHECK_CONTAINS(rig->notes->str, "the kernel throttled cycles");
}

TEST(new_threads_are_sampled_after_the_kernel_has_lowered_the_rate)
{
    need_guest();
    check_defer(restore_rate, GINT_TO_POINTER(pt_system_highest_rate()));
    struct child *target = target_start("wait=0,threads=1,tid=1,nap=100000,spin=200000,end,join");
    struct rig *rig = rig_attach(target, "{cycles,instructions}:S");

    write_setting("perf_cpu_time_max_percent", 99);
    write_setting("perf_event_max_sample_rate", 750);
    rig_finish(rig, target);
    CHECK(rig_thread(rig, target_says(target, "tid1"))->samples >= 50);
}

TEST(the_cycles_of_the_whole_machine_stand_for_no_idle_time)
{
    need_guest();
    struct child *target = target_start("wait=0,repeat=100,spin=2000,nap=8000,end,wait=1");
    struct rig *rig = rig_start(
        (struct pt_sampler_options){.target = PT_TARGET_MACHINE, .context_switches = true},
        "{cycles,instructions}:u");

    rig_run_to(rig, target, 1);
    rig_stop(rig);
    CHECK_NEAR(rig_seen_share(rig), 1, 0.25);
}
