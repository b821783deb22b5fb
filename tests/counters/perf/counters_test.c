/* Several counters at once, on real overflows. */
#include <unistd.h>

#include "src/os/cpus.h"
#include "src/os/system.h"
#include "tests/counters/perf/rig.h"

static void add(struct rig *rig, const char *events)
{
    struct pt_plan *plan;

    REQUIRE_OK(pt_plan_create(events, &plan));
    REQUIRE_OK(pt_sampler_add(rig->sampler, plan));
}

TEST(breakpoints_and_page_faults_each_on_their_own_overflow)
{
    become_ordinary_user();
    struct child *target = target_start("pin,touch=1,wait=0,write=30000,touch=10000,wait=1");
    struct rig *rig = rig_attach(target, text("%s,page-faults/period=250/", watch(target, 0, 100)));

    rig_run_to(rig, target, 1);
    rig_stop(rig);
    CHECK_EQUAL(rig_counter(rig, "mem:")->value, 30000);
    CHECK_EQUAL(rig_counter(rig, "page-faults")->value, 10000);
    CHECK(rig_counter(rig, "page-faults")->announced.precise);

    uint64_t pages = target_says(target, "pages");
    size_t on_watched = 0;
    size_t on_pages = 0;
    for (guint i = 0; i < rig->places->len; i++) {
        const struct pt_event *event = &g_array_index(rig->places, struct pt_event, i);
        uint64_t address = event->sample.data_address;

        on_watched += address == target_says(target, "watched");
        on_pages += address - pages < 10000 * (uint64_t)getpagesize();
        CHECK(rig_has_mapping(rig, event->pid, address, event->time));
    }
    CHECK_EQUAL(on_watched, 300);
    CHECK_EQUAL(on_pages, 40);
}

/* The nap is for kernels that cannot pass a group on. */
TEST(a_group_is_read_per_thread_in_later_threads_and_children_too)
{
    become_ordinary_user();
    struct child *target = target_start(
        "pin,wait=0,threads=1,nap=300000,tid=1,repeat=10,touch=50,write=100,end,end,join,"
        "children=1,nap=300000,tid=2,repeat=10,touch=150,write=100,end,end,join");
    struct rig *rig = rig_attach(target, text("{%s,page-faults}:S", watch(target, 0, 100)));

    rig_finish(rig, target);
    for (int i = 1; i <= 2; i++) {
        const struct seen_thread *thread = rig_thread(rig, target_says(target, text("tid%d", i)));

        CHECK_EQUAL(thread->samples, 10);
        CHECK_EQUAL(thread->value[0], 1000);
        CHECK_NEAR(thread->value[1], (i == 1 ? 500 : 1500) + 25, 25);
    }
    CHECK_EQUAL(rig_counter(rig, "page-faults")->announced.period, 0);
}

TEST(counters_are_added_and_dropped_while_running)
{
    struct child *target = target_start("pin,wait=0,write=1000,threads=1,gate,write=500,end,wait=1,"
                                        "open,join,touch=1000,wait=2,write=1000,touch=2000,wait=3");
    struct rig *rig = rig_attach(target, watch(target, 0, 100));

    rig_run_to(rig, target, 1);
    add(rig, "page-faults/period=100/");
    rig_run_to(rig, target, 2);
    REQUIRE_OK(pt_sampler_drop(rig->sampler, rig_counter(rig, "mem:")->name));
    rig_run_to(rig, target, 3);
    rig_stop(rig);
    /* The kernel may swap the counters of two threads, which leaves a period unfinished. */
    CHECK_NEAR(rig_counter(rig, "mem:")->value, 1450, 50);
    CHECK(rig_counter(rig, "mem:")->announced.dropped);
    CHECK_NEAR(rig_counter(rig, "page-faults")->value, 2950, 50);
    rig_check_all_samples_mapped(rig);
}

/* Software events play the two parts, so that this needs no PMU. */
static struct pt_plan *plan_posing_as(const char *events, const char *event)
{
    struct pt_plan *plan;

    REQUIRE_OK(pt_plan_create(events, &plan));

    struct pt_counter *counter = plan->counters->pdata[0];
    g_free(counter->event);
    counter->event = g_strdup(event);
    return plan;
}

TEST(an_added_counter_pairs_with_those_that_run)
{
    struct child *target = target_start("pin,wait=0,touch=100");
    struct rig *rig = rig_attach(target, "cpu-clock");

    REQUIRE_OK(pt_sampler_add(rig->sampler, plan_posing_as("task-clock", "cycles")));
    REQUIRE_OK(pt_sampler_add(rig->sampler, plan_posing_as("page-faults", "instructions")));
    rig_finish(rig, target);
    CHECK_TEXT(rig_counter(rig, "ipc")->name, "ipc");
    CHECK_EQUAL(rig_counter(rig, "cpu-clock")->announced.since, 0);
    CHECK(rig_counter(rig, "page-faults")->announced.since >
          rig_counter(rig, "task-clock")->announced.since);
}

TEST(a_failed_change_changes_nothing)
{
    struct child *target = target_start("pin,wait=0,write=1000");
    struct rig *rig = rig_attach(target, watch(target, 0, 100));
    g_autoptr(GString) many = g_string_new(watch(target, 1, 1));
    struct pt_plan *plan;

    for (int word = 2; word <= 16; word++)
        g_string_append_printf(many, ",%s", watch(target, word, 1));
    REQUIRE_OK(pt_plan_create(many->str, &plan));
    g_autoptr(pt_error) too_many = pt_sampler_add(rig->sampler, plan);
    g_autoptr(pt_error) unknown = pt_sampler_drop(rig->sampler, "page-faults");
    rig_read(rig);
    g_autoptr(pt_error) last = pt_sampler_drop(rig->sampler, rig->counters[0].name);

    REQUIRE(too_many && unknown && last);
    CHECK_CONTAINS(too_many->cause, "no breakpoint slot is left");
    CHECK_CONTAINS(unknown->cause, "is not being sampled");
    CHECK_CONTAINS(last->cause, "nothing would be sampled");
    rig_finish(rig, target);
    CHECK_EQUAL(rig->counters[0].value, 1000);
    CHECK_TEXT(rig->counters[1].name, "");
}

TEST(kernel_frames_come_with_privileges)
{
    if (!pt_system_has_perfmon())
        check_skip("needs root");
    struct child *target = target_start("wait=0,kernel=200000,repeat=50,nap=100,end");
    struct rig *rig = rig_attach(target, "cpu-clock,context-switches/period=1/");

    rig_finish(rig, target);
    CHECK(rig->with_kernel_chain > rig->samples * 3 / 4);
    CHECK(rig_counter(rig, "context-switches")->value >= 25);
    CHECK_NEAR(rig_seen_share(rig), 1, 0.15);
}

/* With one kind of core on one CPU, and a software event standing in for the other kind's. */
TEST(each_cpu_gets_its_own_encoding)
{
    g_autoptr(GArray) online = pt_cpus_online();
    struct child *target = target_start("pin,wait=0,touch=1000,write=500");
    uint32_t home = target_says(target, "cpu");
    struct pt_plan *plan;
    struct pt_plan *other;

    REQUIRE_OK(pt_plan_create("page-faults/period=100/", &plan));
    REQUIRE_OK(pt_plan_create(watch(target, 0, 100), &other));
    check_defer((GDestroyNotify)pt_plan_destroy, other);
    GArray *encodings = ((struct pt_counter *)plan->counters->pdata[0])->encodings;
    GArray *breakpoints = ((struct pt_counter *)other->counters->pdata[0])->encodings;
    g_autoptr(GArray) at_home = g_array_new(false, false, sizeof(uint32_t));
    struct pt_encoding second = {g_array_index(breakpoints, struct pt_encoding, 0).attr,
                                 g_array_ref(at_home)};

    g_array_append_val(at_home, home);
    for (guint i = online->len; i-- > 0;)
        if (g_array_index(online, uint32_t, i) == home)
            g_array_remove_index(online, i);
    g_array_index(encodings, struct pt_encoding, 0).cpus = g_array_ref(online);
    g_array_append_val(encodings, second);

    struct rig *rig = rig_attach(target, "cpu-clock/freq=1/");
    REQUIRE_OK(pt_sampler_add(rig->sampler, plan));
    rig_finish(rig, target);
    CHECK_EQUAL(rig_counter(rig, "page-faults")->value, 500);
    CHECK_EQUAL(rig_counter(rig, "page-faults")->counted, 500);
}
