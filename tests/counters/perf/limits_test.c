/* Many threads, few descriptors and little locked memory. */
#include <malloc.h>
#include <unistd.h>

#include "counters/perf/event_attr.h"
#include "counters/perf/ring_budget.h"
#include "src/base/clock.h"
#include "tests/counters/perf/rig.h"

#define KIB ((size_t)1024)

TEST(two_thousand_threads_under_tight_limits)
{
    if (!in_own_process(__func__))
        return;
    become_ordinary_user();
    struct child *target = target_start(
        "threads=1000,park,end,threads=1,tid=1,gate,spin=60000000,end,threads=999,park,"
        "end,threads=1,tid=2,spin=60000000,end,wait=0,open,wait=1");
    child_await_output(target, "tid2=");
    set_limit(RLIMIT_NOFILE, 1024);
    set_limit(RLIMIT_MEMLOCK, 64 * KIB);
    struct rig *rig = rig_attach(target, "cpu-clock");

    CHECK(open_descriptors() <= 1024 - 120);
    READ_UNTIL(rig, rig_thread(rig, target_says(target, "tid2"))->samples >= 20);
    CHECK_CONTAINS(rig->notes->str, "of 2002 threads");
    CHECK_CONTAINS(rig->notes->str, "--nofile");
    CHECK_EQUAL(g_hash_table_size(rig->threads) - g_hash_table_contains(rig->threads, NULL), 2002);

    rig_run_to(rig, target, 1);
    struct seen_thread *woken = rig_thread(rig, target_says(target, "tid1"));
    READ_UNTIL(rig, woken->samples >= 20);
    CHECK(open_descriptors() <= 1024 - 120);
    rig_check_all_samples_mapped(rig);
}

/* Too few descriptors for inherited events, but enough for those that are left once most end. */
static void check_latecomers(const char *events)
{
    struct child *target = target_start(
        text("threads=100,gate,end,wait=0,open,join,nap=300000,threads=1,name=late,tid=1,"
             "nap=300000,spin=100000,end,children=1,tid=2,exec=%s,nap=300000,spin=100000,end,join",
             scratch("target")));
    set_limit(RLIMIT_NOFILE, 200);
    struct rig *rig = rig_attach(target, events);

    rig_finish(rig, target);
    CHECK_CONTAINS(rig->notes->str, "a few milliseconds late");
    CHECK_TEXT(rig_thread(rig, target_says(target, "tid1"))->name, "late");
    CHECK_NEAR(rig_thread(rig, target_says(target, "tid1"))->value[0], 100e6, 20e6);
    CHECK_NEAR(rig_thread(rig, target_says(target, "tid2"))->value[0], 100e6, 20e6);
    rig_check_all_samples_mapped(rig);
}

TEST(without_inheritance_later_threads_and_children_are_still_sampled)
{
    if (in_own_process(__func__))
        check_latecomers("cpu-clock");
}

/* With three events on two CPUs or more, a ring per thread takes fewer descriptors. */
TEST(with_a_ring_per_thread_later_threads_and_children_are_still_sampled)
{
    if (in_own_process(__func__))
        check_latecomers("{cpu-clock,page-faults},major-faults");
}

TEST(without_inheritance_exec_by_another_thread_is_followed)
{
    if (!in_own_process(__func__))
        return;
    /* The two that spin are the busiest, and so among those that are sampled. */
    struct child *target = target_start(
        text("threads=100,park,end,threads=1,spin=50000,tid=1,gate,exec=%s,wait=1,spin=200000,end,"
             "spin=50000,wait=0,open,park",
             scratch("target")));
    child_await_output(target, "tid1=");
    set_limit(RLIMIT_NOFILE, 200);
    struct rig *rig = rig_attach(target, "cpu-clock");

    child_send(target, "\n");
    child_await_output(target, "waiting 1");
    READ_UNTIL(rig, rig_thread(rig, target_says(target, "tid1"))->exits);
    rig_finish(rig, target);
    CHECK_CONTAINS(rig->notes->str, "a few milliseconds late");
    CHECK(rig_thread(rig, target->pid)->value[0] > 150 * PT_MILLISECOND);
}

static void discard(struct pt_sink *sink, const struct pt_event *event)
{
    ((struct rig *)sink)->samples += event->kind == PT_EVENT_EXIT;
}

static size_t heap_once_settled(struct rig *rig)
{
    for (uint64_t end = pt_now() + 800 * PT_MILLISECOND; rig->horizon < end;)
        rig_read(rig);
    return mallinfo2().uordblks;
}

TEST(twenty_thousand_short_threads_leave_nothing_behind)
{
    struct child *target = target_start("wait=0,repeat=500,threads=10,end,join,end,wait=1,"
                                        "repeat=1500,threads=10,end,join,end,wait=2");
    struct rig *rig = rig_attach(target, "{cpu-clock,page-faults}:S");

    rig->sink.emit = discard;
    rig_run_to(rig, target, 1);
    size_t heap = heap_once_settled(rig);
    size_t descriptors = open_descriptors();
    rig_run_to(rig, target, 2);
    CHECK(heap_once_settled(rig) < heap + 512 * KIB);
    CHECK_EQUAL(open_descriptors(), descriptors);
    CHECK(rig->samples >= 19000);
}

TEST(several_samplers_of_one_user_all_start)
{
    if (!in_own_process(__func__))
        return;
    become_ordinary_user();
    set_limit(RLIMIT_MEMLOCK, 64 * KIB);
    struct child *first = target_start("wait=0");
    struct rig *greedy = rig_attach(first, "cpu-clock");
    struct child *second = target_start("wait=0,spin=60000000");
    struct rig *rig = rig_attach(second, "cpu-clock");

    rig_read(greedy);
    rig_run_to(rig, second, 0);
    READ_UNTIL(rig, rig->with_stack >= 20);
    CHECK_CONTAINS(rig->notes->str, "locked memory is short");
}

TEST(ranks_share_the_pool_of_locked_memory)
{
    if (!in_own_process(__func__))
        return;
    become_ordinary_user();
    set_limit(RLIMIT_MEMLOCK, 0);
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "4", true);
    struct child *target = target_start("pin,wait=0,write=300");
    struct rig *ranks[4];

    for (int rank = 0; rank < 4; rank++)
        ranks[rank] = rig_attach(target, watch(target, 0, 100));
    child_send(target, "\n");
    for (int rank = 0; rank < 4; rank++) {
        rig_finish(ranks[rank], NULL);
        CHECK_EQUAL(ranks[rank]->with_stack, 3);
    }
}

static struct pt_arrangement arrange(size_t cpus, size_t threads, size_t descriptors, size_t memory)
{
    struct pt_allowance allowance = {descriptors, memory + cpus * 516 * KIB};
    struct pt_demand demand = {
        .cpus = cpus, .threads = threads, .events = 2, .rate = 997, .may_inherit = true};
    struct pt_arrangement chosen = pt_budget_arrange(&allowance, &demand);
    size_t rings = chosen.per_cpu ? cpus : chosen.capacity;

    CHECK(rings * (chosen.ring_size + getpagesize()) <= allowance.memory);
    CHECK(rings + chosen.capacity * 2 * (chosen.per_cpu ? cpus : 1) <= descriptors);
    return chosen;
}

TEST(larger_machines_give_things_up_by_steps)
{
    if (getpagesize() != 4096)
        check_skip("the figures are for pages of 4 KiB");
    struct pt_arrangement roomy = arrange(4, 20, 20000, 8192 * KIB);
    struct pt_arrangement wide = arrange(128, 100, 900, 64 * KIB);
    struct pt_arrangement crowded = arrange(128, 2000, 900, 64 * KIB);

    CHECK(roomy.inherit && roomy.stack_size == PT_MAX_STACK_COPY);
    CHECK(!wide.per_cpu && wide.capacity >= 100);
    CHECK(!crowded.per_cpu && crowded.capacity == 300 && crowded.stack_size == 16 * KIB);

    struct pt_arrangement shallow = arrange(128, 900, 20000, 64 * KIB);
    CHECK(!shallow.per_cpu && shallow.capacity >= 900 && shallow.stack_size == 8 * KIB);
}

TEST(with_privileges_many_threads_need_no_events_and_keep_their_stacks)
{
    struct pt_allowance allowance = {32768, pt_budget_ample_memory(128)};
    struct pt_demand demand = {.cpus = 128,
                               .threads = 500,
                               .events = 2,
                               .outputs = 5,
                               .rate = 997,
                               .may_inherit = true,
                               .may_be_cpu_wide = true,
                               .may_hand_over = true};
    struct pt_arrangement many = pt_budget_arrange(&allowance, &demand);

    demand.threads = 8;
    struct pt_arrangement few = pt_budget_arrange(&allowance, &demand);
    CHECK(many.cpu_wide && many.stack_size == PT_MAX_STACK_COPY);
    CHECK(!few.cpu_wide && few.inherit && few.may_hand_over);
}

TEST(without_limits_the_largest_machines_have_deep_stacks)
{
    for (size_t cpus = 64; cpus <= 4096; cpus *= 2) {
        struct pt_allowance allowance = {32768, pt_budget_ample_memory(cpus)};
        struct pt_demand demand = {.cpus = cpus, .threads = 1, .events = 2, .rate = 997};

        CHECK(pt_budget_arrange(&allowance, &demand).stack_size >= PT_COMFORTABLE_STACK);
        demand.per_cpu = true;
        CHECK_EQUAL(pt_budget_arrange(&allowance, &demand).stack_size, PT_MAX_STACK_COPY);
    }
}
