/* The CPU time that samples are held against, checked on targets that watch their own clocks. */
#include <signal.h>

#include "src/base/clock.h"
#include "src/os/system.h"
#include "tests/counters/perf/rig.h"

static void need_hidden_kernel(void)
{
    become_ordinary_user();
    if (pt_system_setting("perf_event_paranoid", 2) < 2)
        check_skip("any user may sample the kernel here");
}

TEST(a_spinner_is_seen_whole)
{
    become_ordinary_user();
    struct child *target = target_start("spin=50000,wait=0,threads=2,tid=1,spin=400000,park,end,"
                                        "wait=1");
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, rig->cpu_time >= 800 * PT_MILLISECOND);
    struct seen_thread *thread = rig_thread(rig, target_says(target, "tid1"));
    READ_UNTIL(rig, thread->state == PT_THREAD_SLEEPING);
    rig_stop(rig);
    CHECK_NEAR(rig->cpu_time, 810e6, 10e6);
    CHECK_NEAR(thread->cpu_time, 405e6, 10e6);
    CHECK_NEAR(rig_seen_share(rig), 1, 0.1);
    CHECK_EQUAL(rig_counter(rig, "cpu-clock")->running, rig_counter(rig, "cpu-clock")->enabled);
    CHECK_NEAR(rig_counter(rig, "cpu-clock")->running, 810e6, 20e6);
}

TEST(kernel_time_shows_as_a_gap_without_privileges)
{
    need_hidden_kernel();
    struct child *target = target_start("wait=0,kernel=300000");
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_finish(rig, target);
    CHECK_NEAR(rig->cpu_time, 305e6, 15e6);
    CHECK(rig_seen_share(rig) < 0.2);
    CHECK_EQUAL(rig->with_kernel_chain, 0);
    CHECK_CONTAINS(rig->notes->str, "sysctl kernel.perf_event_paranoid=1");
}

TEST(threads_shorter_than_a_period_show_as_a_gap)
{
    struct child *target = target_start("wait=0,repeat=100,threads=1,spin=2000,end,join,end");
    struct rig *rig = rig_attach(target, "cpu-clock/freq=50/");

    rig_finish(rig, target);
    CHECK_NEAR(rig->cpu_time, target_says(target, "used"), 15e6);
    CHECK(rig->cpu_time > 200 * PT_MILLISECOND);
    CHECK(rig_seen_share(rig) < 0.8);
}

TEST(children_count_once_whether_short_or_long)
{
    become_ordinary_user();
    struct child *target = target_start(
        "children=1,spin=50000,end,join,wait=0,repeat=40,children=1,spin=5000,end,join,"
        "end,children=1,children=1,spin=200000,nap=400000,end,join,end,join");
    uint64_t before = target_says(target, "used");
    struct rig *rig = rig_attach(target, "cpu-clock");

    rig_finish(rig, target);
    /* The kernel gives the time of children in hundredths of a second, user and system apart. */
    CHECK_NEAR(rig->cpu_time, target_says(target, "used") - before, 30e6);
    CHECK(rig->cpu_time > 380 * PT_MILLISECOND);
}

/* No sample sees these children, and no account has their time. */
TEST(children_that_nobody_waits_for_count)
{
    struct child *target =
        target_start("ignore,wait=0,repeat=60,children=1,spin=5000,end,join,end,wait=1");
    struct rig *rig = rig_attach(target, "page-faults");

    rig_run_to(rig, target, 1);
    rig_stop(rig);
    CHECK_NEAR(rig->cpu_time, 280e6, 140e6);
}

TEST(the_last_interval_of_a_process_that_is_reaped_at_once_counts)
{
    struct child *target = target_start("children=1,tid=1,wait=0,spin=200000,end,join");
    uint32_t pid = target_says(target, "tid1");
    struct rig *rig =
        rig_start((struct pt_sampler_options){.ids = &pid, .id_count = 1}, "page-faults");

    child_send(target, "\n");
    child_wait(target);
    rig_finish(rig, NULL);
    CHECK_NEAR(rig->cpu_time, 170e6, 80e6);
}

TEST(states_tell_waiting_from_input_and_stopping)
{
    struct child *target = target_start("threads=1,tid=1,gate,end,wait=0");
    child_await_output(target, "tid1=");
    struct rig *rig = rig_attach(target, "cpu-clock");
    struct seen_thread *gated = rig_thread(rig, target_says(target, "tid1"));

    READ_UNTIL(rig, gated->state == PT_THREAD_WAITING);
    READ_UNTIL(rig, rig_thread(rig, target->pid)->state == PT_THREAD_IN_IO);
    kill(target->pid, SIGSTOP);
    READ_UNTIL(rig, gated->state == PT_THREAD_STOPPED);
}

TEST(usable_cpus_follow_the_affinity)
{
    struct rig *rig = rig_attach(target_start("pin,wait=0"), "cpu-clock");

    rig_read(rig);
    CHECK(g_ascii_strtod(g_hash_table_lookup(rig->facts, "cpus"), NULL) <= 1);
}
