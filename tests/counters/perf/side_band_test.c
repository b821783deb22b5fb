/* No thread has events: the filter tells of births, names and mappings. That takes kprobes, which
 * the emulated guest has. Its PMU also gives exact counts. */
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/cpus.h"
#include "tests/counters/perf/cpu_wide_rig.h"

TEST(many_threads_take_no_descriptors_and_all_are_followed)
{
    need_guest();
    g_autoptr(GArray) cpus = pt_cpus_online();
    uint32_t parked = 100;
    struct child *stranger = start_stranger();
    struct child *target = target_start(text(
        "threads=%u,park,end,threads=1,tid=1,gate,spin=200000,end,wait=0,open,threads=1,tid=2,"
        "name=late,spin=200000,end,children=1,tid=3,exec=%s,map=1,spin=200000,end,join=%u,wait=1",
        parked, scratch("target"), parked));
    size_t descriptors = open_descriptors();
    uint64_t used_before = target_says(target, "used");
    struct rig *rig = attach_as(PT_CPU_WIDE_ALWAYS, target);

    CHECK_THAT(open_descriptors() <= descriptors + 96 + 8 * cpus->len, "%zu are open",
               open_descriptors());
    run_beside(rig, target, 1, stranger);
    rig_stop(rig);
    for (int i = 1; i <= 3; i++)
        CHECK_NEAR(rig_thread(rig, target_says(target, text("tid%d", i)))->value[0], 200e6, 60e6);
    CHECK_TEXT(rig_thread(rig, target_says(target, "tid2"))->name, "late");
    CHECK_EQUAL(rig_thread(rig, target_says(target, "tid3"))->execs, 1);
    CHECK_EQUAL(rig_thread(rig, target_says(target, "tid3"))->exits, 1);
    CHECK_NEAR(rig->counters[0].counted, target_says(target, "used") - used_before, 50e6);
    CHECK(rig_has_mapping(rig, target_says(target, "tid3"), target_says(target, "code"),
                          PT_TIME_END));
    check_no_trace_of(stranger, rig);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static const char *describe_mappings(const struct rig *rig, uint32_t pid)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_null_terminated(1, NULL, true);

    for (guint i = 0; i < rig->mappings->len; i++) {
        const struct pt_event *event = &g_array_index(rig->mappings, struct pt_event, i);
        const struct pt_mapping_event *mapping = &event->mapping;

        if (event->pid == pid)
            g_ptr_array_add(lines,
                            (char *)text("%lx %lx %lx %d %s", mapping->start, mapping->length,
                                         mapping->file_offset, mapping->shared, mapping->path));
    }
    g_ptr_array_sort(lines, compare_texts);
    return check_defer(g_free, g_strjoinv("\n", (char **)lines->pdata));
}

TEST(mappings_are_those_that_the_kernel_itself_tells_of)
{
    need_guest();
    /* /dev/shm lies on another mount. */
    struct child *target = target_start(
        text("wait=0,children=1,tid=1,exec=%s,map=2,map-deleted=/dev/shm/prof-top-test-%d,"
             "map-memory,end,join,wait=1",
             scratch("target"), getpid()));
    struct rig *filtered = attach_as(PT_CPU_WIDE_ALWAYS, target);
    struct rig *plain = attach_as(PT_CPU_WIDE_NEVER, target);

    /* The first poll reads /proc again. */
    for (uint64_t start = pt_now(); plain->horizon < start + 200 * PT_MILLISECOND;) {
        rig_read(filtered);
        rig_read(plain);
    }
    rig_run_to(filtered, target, 1);
    rig_stop(filtered);
    rig_stop(plain);

    CHECK_TEXT(filtered->notes->str, "");

    const char *found = describe_mappings(filtered, target_says(target, "tid1"));
    CHECK_TEXT(found, describe_mappings(plain, target_says(target, "tid1")));
    CHECK_CONTAINS(found, "[vdso]");
    CHECK_CONTAINS(found, text("1 /dev/shm/prof-top-test-%d (deleted)", getpid()));
    CHECK_CONTAINS(found, "/memfd:code (deleted)");
}

TEST(exec_by_another_thread_is_followed)
{
    need_guest();
    struct child *target = target_start(
        text("wait=0,threads=1,exec=%s,name=second,spin=200000,end,park", scratch("target")));
    struct rig *rig = attach_as(PT_CPU_WIDE_ALWAYS, target);

    rig_finish(rig, target);
    CHECK_EQUAL(rig_thread(rig, target->pid)->execs, 1);
    CHECK_TEXT(rig_thread(rig, target->pid)->name, "second");
    CHECK_NEAR(rig_thread(rig, target->pid)->value[0], 200e6, 60e6);
    rig_check_all_samples_mapped(rig);
}

TEST(a_setuid_program_is_sampled_from_its_start)
{
    need_guest();
    struct child *target = target_start(text("wait=0,exec=%s,spin=100000,wait=1", setuid_target()));
    struct rig *rig = attach_as(PT_CPU_WIDE_ALWAYS, target);

    child_send(target, "\n");
    child_await_output(target, "waiting 1");
    rig_stop(rig);
    CHECK_TEXT(rig_thread(rig, target->pid)->name, "privileged");
    CHECK_NEAR(rig_thread(rig, target->pid)->value[0], 100e6, 20e6);
    rig_check_all_samples_mapped(rig);
}

/* There a cycle takes a nanosecond, and an instruction two. */
static void check_hardware(enum pt_cpu_wide_mode mode)
{
    need_guest();
    struct child *stranger = start_stranger();
    struct child *target = target_start("wait=0," SHORT_CHILDREN ",wait=1,repeat=300,children=1,"
                                        "spin=300,end,join,end,wait=2");
    struct pt_sampler_options options = options_for(target);
    uint64_t used_before = target_says(target, "used");

    options.cpu_wide = mode;
    struct rig *rig = rig_start(options, NULL);
    rig_run_to(rig, target, 1);
    READ_UNTIL(rig, g_hash_table_contains(rig->facts, "cpu-wide"));
    run_beside(rig, target, 2, stranger);
    rig_stop(rig);

    double used = (double)(target_says(target, "used") - used_before);
    const struct seen_counter *cycles = rig_counter(rig, "cycles");
    CHECK_NEAR((double)cycles->counted / used, 1, 0.05);
    CHECK_NEAR((double)rig_counter(rig, "instructions")->counted / (double)cycles->counted, 0.5,
               0.01);
    CHECK_NEAR((double)cycles->value / used, 1, 0.15);
    CHECK_NEAR((double)rig->run_time / used, 1, 0.15);
    check_no_trace_of(stranger, rig);
}

TEST(cycles_and_instructions_are_the_targets_alone)
{
    check_hardware(PT_CPU_WIDE_ALWAYS);
}

TEST(cycles_and_instructions_are_counted_through_a_hand_over)
{
    check_hardware(PT_CPU_WIDE_AUTO);
}
