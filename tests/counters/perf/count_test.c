/* The counters' own values, on targets that make a known number of events. */
#include "src/base/clock.h"
#include "tests/counters/perf/rig.h"

TEST(threads_and_children_that_end_within_a_period_are_counted)
{
    become_ordinary_user();
    struct child *target = target_start("wait=0,repeat=30,children=1,write=7,end,join,threads=1,"
                                        "write=3,end,join,end");
    struct rig *rig = rig_attach(target, watch(target, 0, 1000));

    rig_finish(rig, target);
    CHECK(rig->counters[0].announced.counted);
    CHECK_EQUAL(rig->counters[0].value, 0);
    CHECK_EQUAL(rig->counters[0].counted, 300);
    CHECK_EQUAL(rig->counters[0].missed_time, 0);
}

TEST(each_member_of_a_group_is_counted)
{
    static const char *const modifiers[] = {"", ":S"};

    for (size_t i = 0; i < G_N_ELEMENTS(modifiers); i++) {
        struct child *target = target_start("touch=1,wait=0,write=250,touch=2000,write=20,wait=1");
        struct rig *rig =
            rig_attach(target, text("{%s,page-faults}%s", watch(target, 0, 100), modifiers[i]));

        rig_run_to(rig, target, 1);
        rig_stop(rig);
        CHECK_EQUAL(rig_counter(rig, "mem:")->counted, 270);
        CHECK_NEAR(rig_counter(rig, "page-faults")->counted, 2010, 10);
    }
}

TEST(a_count_goes_on_through_reopening)
{
    struct child *target = target_start("touch=1,wait=0,write=130,wait=1,write=140,touch=1050,"
                                        "wait=2,write=150,touch=2000,wait=3");
    struct rig *rig = rig_attach(target, watch(target, 0, 1000));
    struct pt_plan *plan;

    rig_run_to(rig, target, 1);
    REQUIRE_OK(pt_plan_create("page-faults/period=5000/", &plan));
    REQUIRE_OK(pt_sampler_add(rig->sampler, plan));
    rig_run_to(rig, target, 2);
    REQUIRE_OK(pt_sampler_drop(rig->sampler, rig_counter(rig, "page-faults")->name));
    rig_run_to(rig, target, 3);
    rig_stop(rig);
    CHECK_EQUAL(rig_counter(rig, "mem:")->counted, 420);
    CHECK_NEAR(rig_counter(rig, "page-faults")->counted, 1060, 10);
}

/* To reach a frequency the kernel lengthens the period by leaps. A sample names the next one. */
TEST(no_sample_stands_for_more_events_than_its_thread_made)
{
    struct child *target = target_start("wait=0,repeat=20,children=1,write=300,end,join,end");
    struct pt_sampler_options options = options_for(target);
    uint64_t most = 0;
    GHashTableIter each;
    struct seen_thread *thread;

    options.register_mask = 0;
    struct rig *rig = rig_start(
        options, text("mem:0x%" G_GINT64_MODIFIER "x/freq=997/", target_says(target, "watched")));
    rig_finish(rig, target);
    g_hash_table_iter_init(&each, rig->threads);
    while (g_hash_table_iter_next(&each, NULL, (void **)&thread))
        most = MAX(most, thread->value[0]);
    CHECK_THAT(most > 0 && most <= 300, "a thread has %.0f", (double)most);
    CHECK_EQUAL(rig->counters[0].counted, 6000);
}

TEST(time_out_of_the_counters_reach_is_told)
{
    if (!in_own_process(__func__))
        return;
    struct child *target = target_start("threads=300,gate,spin=1000,end,wait=0,open,join,wait=1");

    set_limit(RLIMIT_NOFILE, 100);
    struct rig *rig = rig_attach(target, "page-faults");
    rig_run_to(rig, target, 1);
    rig_stop(rig);
    CHECK(rig->counters[0].missed_time > 100 * PT_MILLISECOND);
    CHECK(rig->counters[0].missed_time <= rig->cpu_time);
}

TEST(a_clock_of_one_level_has_no_count)
{
    struct child *target = target_start("wait=0,kernel=20000");
    struct rig *rig = rig_attach(target, "cpu-clock:u,task-clock");

    rig_finish(rig, target);
    CHECK(!rig_counter(rig, "cpu-clock")->announced.counted);
    CHECK(rig_counter(rig, "task-clock")->counted >= 20 * PT_MILLISECOND);
}
