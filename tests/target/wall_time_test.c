/* Made-up switches with known answers: where each moment of a thread is booked. */
#include <unistd.h>

#include "src/base/clock.h"
#include "src/profile/query.h"
#include "src/profile/thread_states.h"
#include "src/profile/waiting.h"
#include "src/store/recording.h"
#include "src/target/wall_time.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define MS PT_MILLISECOND
#define MAIN 1
#define WORKER 2
#define ANY NULL

static struct {
    struct pt_profile *profile;
    struct pt_tasks *tasks;
    struct pt_row_writer *rows;
    struct pt_wall_time *wall_time;
    uint64_t origin;
    uint64_t time;
    GString *spells;
} rig;

static void thread_gone(void *unused, struct pt_task *task)
{
    pt_wall_time_thread_gone(rig.wall_time, task, rig.time);
}

static void process_gone(void *unused, struct pt_task_process *process)
{
}

static void end_run(void)
{
    g_clear_pointer(&rig.tasks, pt_tasks_destroy);
}

static void take_down(void *unused)
{
    end_run();
    pt_wall_time_destroy(rig.wall_time);
    pt_row_writer_destroy(rig.rows);
    pt_profile_destroy(rig.profile);
    g_string_free(rig.spells, true);
}

static double milliseconds_at(uint64_t time)
{
    return (double)(time - rig.origin) / MS;
}

static void note_spell(void *unused, struct pt_task *task, const struct pt_spell *spell)
{
    if (task->tid == WORKER)
        g_string_append_printf(rig.spells, "%s %g-%g%s; ", pt_thread_state_name(spell->state),
                               milliseconds_at(spell->begin), milliseconds_at(spell->end),
                               spell->waker ? " woken" : "");
}

static void at(double milliseconds)
{
    rig.time = rig.origin + (uint64_t)llround(milliseconds * MS);
}

/* Our own pid, so that /proc names a cgroup. */
static struct pt_task *task_of(uint32_t tid)
{
    return pt_tasks_get(rig.tasks, getpid(), tid);
}

static void apply(uint32_t tid, struct pt_event event)
{
    event.time = rig.time;
    event.pid = getpid();
    event.tid = tid;
    if (event.kind == PT_EVENT_NAME)
        pt_wall_time_before_rename(rig.wall_time, &event);
    pt_tasks_apply(rig.tasks, &event);
    pt_wall_time_apply(rig.wall_time, &event);
}

static void build_rig(uint64_t origin, const char *cgroup_root)
{
    rig.profile = pt_profile_create();
    rig.tasks = pt_tasks_create(rig.profile, PT_NONE,
                                (struct pt_task_listener){thread_gone, process_gone, NULL});
    rig.rows = pt_row_writer_create(rig.profile, rig.tasks);
    rig.wall_time = pt_wall_time_create(rig.profile, rig.tasks, rig.rows, cgroup_root);
    rig.spells = g_string_new(NULL);
    rig.time = rig.origin = origin - origin % MS;
    check_defer(take_down, &rig);
    pt_wall_time_listen(rig.wall_time, note_spell, NULL);
    pt_row_writer_apply(rig.rows, 0,
                        &(struct pt_event){PT_EVENT_COUNTER, .counter = {.name = "cpu-clock"}});
}

static void name_threads(void)
{
    apply(MAIN, (struct pt_event){PT_EVENT_NAME, .name = "main"});
    apply(WORKER, (struct pt_event){PT_EVENT_NAME, .name = "worker"});
}

static void set_up(uint64_t origin, const char *cgroup_root)
{
    build_rig(origin, cgroup_root);
    apply(0, (struct pt_event){.kind = PT_EVENT_SCHEDULING});
    name_threads();
}

static void set_up_without_switches(void)
{
    build_rig(100 * PT_SECOND, NULL);
    pt_wall_time_enable(rig.wall_time, false);
    name_threads();
}

static void begin(void)
{
    set_up(100 * PT_SECOND, NULL);
}

static void switch_in(uint32_t tid, double milliseconds)
{
    at(milliseconds);
    apply(tid, (struct pt_event){.kind = PT_EVENT_SWITCH});
}

static void block(uint32_t tid, double milliseconds)
{
    at(milliseconds);
    apply(tid, (struct pt_event){PT_EVENT_SWITCH, .context_switch = {.out = true}});
}

static void preempt(uint32_t tid, double milliseconds)
{
    at(milliseconds);
    apply(tid, (struct pt_event){PT_EVENT_SWITCH, .context_switch = {true, true}});
}

static void wake(uint32_t tid, double milliseconds)
{
    at(milliseconds);
    apply(tid, (struct pt_event){PT_EVENT_WAKE, .wake = {getpid(), MAIN}});
}

static void tick(double milliseconds)
{
    at(milliseconds);
    pt_wall_time_tick(rig.wall_time, rig.time);
    pt_profile_observe(rig.profile, rig.time);
}

static void finish(double milliseconds)
{
    at(milliseconds);
    end_run();
}

static uint32_t stack(const char *function)
{
    return pt_profile_intern_context(rig.profile, PT_CONTEXT_ROOT,
                                     pt_profile_intern_marker(rig.profile, function));
}

/* One at the end of each millisecond. */
static void sample(uint32_t tid, const char *function, int from, int to)
{
    for (int milliseconds = from + 1; milliseconds <= to; milliseconds++) {
        at(milliseconds);
        pt_wall_time_take_sample(rig.wall_time, task_of(tid),
                                 &(struct pt_event){.time = rig.time, .sample = {.run_time = MS}},
                                 stack(function));
    }
}

static void explain(enum pt_cause_origin origin, struct pt_wait_cause cause)
{
    pt_wall_time_explain(rig.wall_time, task_of(WORKER), origin, &cause);
}

struct total {
    const struct pt_profile *profile;
    uint32_t metric;
    const char *stack;
    uint64_t sum;
};

static const char *stack_text(const struct pt_profile *profile, uint32_t context)
{
    const char *frames = "";

    for (; context; context = pt_profile_context(profile, context)->parent) {
        const struct pt_frame *frame;

        pt_profile_frames(profile, pt_profile_context(profile, context)->location, &frame);
        frames = text("%s%s%s", pt_profile_function(profile, frame->function)->name,
                      *frames ? ";" : "", frames);
    }
    return frames;
}

static void add_up(void *user, const struct pt_sample *rows, size_t count)
{
    struct total *total = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (row->metric == total->metric &&
            (!total->stack || g_str_equal(stack_text(total->profile, row->context), total->stack)))
            total->sum += row->value;
    }
}

static double time_in(const struct pt_profile *profile, const char *thread, const char *metric,
                      const char *frames, double from, double to)
{
    struct total total = {profile, pt_profile_find_metric(profile, metric), .stack = frames};
    struct pt_filter filter = PT_FILTER_ALL;
    uint64_t start = pt_profile_start(profile);

    filter.thread_name = thread;
    filter.from = start + (uint64_t)(from * MS);
    filter.to = start + (uint64_t)(to * MS);
    pt_filter_scan(&filter, profile, PT_LOG_SAMPLES, add_up, &total);
    return (double)total.sum / MS;
}

#define CHECK_TIME(metric, frames, from, to, expected)                                             \
    CHECK_NEAR(time_in(rig.profile, "worker", metric, frames, from, to), expected, 0.001)

static void live_through_every_state(void)
{
    begin();
    sample(WORKER, "compute", 0, 100);
    preempt(WORKER, 100);
    switch_in(WORKER, 130);
    sample(WORKER, "parse", 130, 150);
    block(WORKER, 150);
    explain(PT_BY_SYSTEM, (struct pt_wait_cause){PT_THREAD_ON_PIPE, .context = stack("read")});
    wake(WORKER, 3150);
    switch_in(WORKER, 3160);
    sample(WORKER, "compute", 3160, 3200);
    apply(WORKER, (struct pt_event){.kind = PT_EVENT_EXIT});
    finish(4000);
}

TEST(each_moment_is_running_runnable_or_blocked_at_a_stack)
{
    live_through_every_state();
    CHECK_TIME("wall", ANY, 0, 4000, 3200);
    CHECK_TIME("wall", "compute", 0, 4000, 170);
    CHECK_TIME("wall", "parse", 0, 4000, 20);
    CHECK_TIME("wall", "read;[pipe]", 0, 4000, 3000);
    CHECK_TIME("run-queue", "compute", 0, 4000, 30);
    CHECK_TIME("run-queue", "read", 0, 4000, 10);
    CHECK_TIME("off-cpu", ANY, 0, 4000, 3000);
    CHECK_TEXT(rig.spells->str, "running 0-100; run queue 100-130; running 130-150; "
                                "pipe 150-3150 woken; run queue 3150-3160; running 3160-3200; ");
}

TEST(a_range_gets_its_part_of_a_wait_also_from_a_recording)
{
    g_autoptr(pt_profile) loaded = pt_profile_create();

    live_through_every_state();
    REQUIRE_OK(pt_recording_save(rig.profile, scratch("saved.prof")));
    REQUIRE_OK(pt_recording_load(loaded, scratch("saved.prof")));
    CHECK_TIME("off-cpu", ANY, 1000, 1250, 250);
    CHECK_TIME("off-cpu", ANY, 0, 200, 50);
    CHECK_TIME("run-queue", ANY, 110, 3155, 25);
    CHECK_NEAR(time_in(loaded, "worker", "off-cpu", ANY, 1000, 1250), 250, 0.001);
}

TEST(any_range_has_its_length_in_wall_time_however_short_the_spells)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double now = 0, queued = 0, blocked = 0;

    begin();
    while (now < 2000) {
        double scale = pow(10, g_rand_double_range(random, -3.5, 1.3));
        double running = g_rand_double(random) * scale, waiting = g_rand_double(random) * scale;
        bool blocks = g_rand_boolean(random);

        (blocks ? block : preempt)(WORKER, now += running);
        switch_in(WORKER, now += waiting);
        *(blocks ? &blocked : &queued) += waiting;
    }
    finish(now);
    for (int i = 0; i < 200; i++) {
        double from = g_rand_double_range(random, 0, 1000);
        double length = pow(10, g_rand_double_range(random, -1, 3));

        CHECK_TIME("wall", ANY, from, from + length, length);
    }
    CHECK_NEAR(time_in(rig.profile, "worker", "run-queue", ANY, 0, 3000), queued, 0.1);
    CHECK_NEAR(time_in(rig.profile, "worker", "off-cpu", ANY, 0, 3000), blocked, 0.1);
}

TEST(a_storm_of_switches_makes_few_rows)
{
    begin();
    for (int turn = 0; turn < 100000; turn++) {
        block(WORKER, turn * 0.01 + 0.004);
        switch_in(WORKER, turn * 0.01 + 0.01);
    }
    finish(1000);
    CHECK_TIME("off-cpu", "[unclassified]", 0, 1000, 600);
    CHECK(pt_profile_log_position(rig.profile, PT_LOG_SAMPLES) < 100);
    CHECK(pt_profile_log_position(rig.profile, PT_LOG_READINGS) < 100);
}

TEST(turns_on_a_crowded_cpu_make_few_rows)
{
    begin();
    for (int turn = 0; turn < 100; turn++) {
        preempt(WORKER, turn * 20 + 8);
        switch_in(WORKER, turn * 20 + 20);
    }
    finish(2000);
    CHECK_TIME("run-queue", ANY, 0, 2000, 1200);
    CHECK(pt_profile_log_position(rig.profile, PT_LOG_READINGS) < 100);
}

TEST(without_switches_a_late_poll_still_dates_a_block)
{
    set_up_without_switches();
    sample(WORKER, "compute", 0, 100);
    tick(150);
    tick(230);
    CHECK_TIME("wall", ANY, 0, 9000, 230);
    pt_wall_time_correct(rig.wall_time, task_of(WORKER), PT_THREAD_BLOCKED, rig.origin + 100 * MS);
    sample(WORKER, "compute", 800, 900);
    finish(900);
    CHECK_TIME("off-cpu", ANY, 0, 9000, 700);
    CHECK_TIME("wall", "compute", 0, 9000, 200);
}

TEST(a_wait_that_goes_on_shows_now_and_counts_once)
{
    begin();
    block(WORKER, 20);
    for (int now = 100; now <= 3000; now += 100) {
        tick(now);
        CHECK_TIME("off-cpu", ANY, 0, 9000, now - 20);
        CHECK_TIME("wall", ANY, now - 50, now - 10, 40);
    }
    switch_in(WORKER, 3010);
    pt_profile_observe(rig.profile, rig.time + 500 * MS);
    CHECK_TIME("off-cpu", ANY, 0, 9000, 2990);
}

TEST(a_thread_that_was_found_asleep_is_blocked_from_the_start)
{
    begin();
    pt_task_set_state(rig.tasks, task_of(WORKER), PT_THREAD_SLEEPING);
    tick(100);
    CHECK_TIME("off-cpu", "[unclassified]", 0, 100, 100);
    explain(PT_BY_SYSTEM, (struct pt_wait_cause){.state = PT_THREAD_ON_SOCKET});
    tick(200);
    CHECK_TIME("off-cpu", "[socket]", 0, 200, 200);
    CHECK_TIME("off-cpu", ANY, 0, 200, 200);

    g_autofree struct pt_history *histories = pt_history_measure(rig.profile, &PT_FILTER_ALL);
    const struct pt_history *history = &histories[task_of(WORKER)->row];
    CHECK_EQUAL(history->total[PT_THREAD_ON_SOCKET], 200 * MS);
    CHECK_EQUAL(pt_history_main_state(history, 0, 1), PT_THREAD_ON_SOCKET);
}

TEST(one_that_was_found_ready_may_turn_out_to_have_had_no_cpu)
{
    begin();
    pt_task_set_state(rig.tasks, task_of(WORKER), PT_THREAD_RUNNING);
    tick(100);
    switch_in(WORKER, 150);
    finish(200);
    CHECK_TIME("run-queue", ANY, 0, 200, 150);
    CHECK_TIME("wall", ANY, 0, 200, 200);
}

TEST(a_new_thread_waits_for_its_first_cpu)
{
    begin();
    block(MAIN, 10);
    at(20);
    apply(3, (struct pt_event){PT_EVENT_FORK, .fork = {getpid(), MAIN}});
    switch_in(3, 50);
    finish(60);
    CHECK_NEAR(time_in(rig.profile, "3", "run-queue", ANY, 0, 60), 30, 0.001);
    CHECK_NEAR(time_in(rig.profile, "3", "wall", ANY, 0, 60), 40, 0.001);
}

TEST(a_wake_up_can_precede_its_block)
{
    begin();
    sample(WORKER, "compute", 0, 9);
    wake(WORKER, 9.999);
    block(WORKER, 10);
    switch_in(WORKER, 30);
    finish(40);
    CHECK_TEXT(rig.spells->str,
               "running 0-10; unclassified 10-10 woken; run queue 10-30; running 30-40; ");
}

TEST(a_runtime_knows_better_and_a_cause_ends_with_its_block)
{
    begin();
    block(WORKER, 10);
    explain(PT_BY_RUNTIME, (struct pt_wait_cause){.state = PT_THREAD_ON_LOCK});
    explain(PT_BY_SYSTEM, (struct pt_wait_cause){PT_THREAD_ON_CONDITION, .context = stack("park")});
    switch_in(WORKER, 30);
    block(WORKER, 40);
    switch_in(WORKER, 47);
    explain(PT_BY_RUNTIME,
            (struct pt_wait_cause){.label = pt_profile_intern_marker(rig.profile, "[Client]"),
                                   .lasting = true});
    block(WORKER, 50);
    switch_in(WORKER, 60);
    block(WORKER, 70);
    finish(100);
    CHECK_TIME("off-cpu", "park;[lock]", 0, 100, 20);
    CHECK_TIME("off-cpu", "[unclassified]", 0, 100, 7);
    CHECK_TIME("off-cpu", "[Client]", 0, 100, 40);
}

TEST(time_on_a_cpu_that_no_sample_saw_goes_to_no_function)
{
    begin();
    sample(WORKER, "compute", 0, 10);
    sample(WORKER, "rare", 499, 500);
    block(WORKER, 500);
    finish(500);
    CHECK_TIME("wall", "compute", 0, 500, 10);
    CHECK_TIME("wall", "rare", 0, 500, 1);
    CHECK_TIME("wall", "", 0, 500, 489);
}

TEST(a_sample_ends_a_wait_whose_end_was_lost)
{
    begin();
    block(WORKER, 10);
    sample(WORKER, "compute", 50, 100);
    finish(100);
    CHECK_TIME("off-cpu", ANY, 0, 100, 40);
    CHECK_TIME("wall", "compute", 0, 100, 50);
}

TEST(each_name_keeps_its_own_time)
{
    begin();
    block(WORKER, 10);
    tick(100);
    at(150);
    apply(WORKER, (struct pt_event){PT_EVENT_NAME, .name = "later"});
    tick(200);
    CHECK_TIME("wall", ANY, 0, 200, 150);
    CHECK_NEAR(time_in(rig.profile, "later", "wall", ANY, 0, 200), 50, 0.001);
}

TEST(a_wait_keeps_its_stack_when_contexts_are_renumbered)
{
    struct pt_bounds bounds = PT_LIVE_BOUNDS;

    begin();
    for (int i = 0; i < 100; i++)
        stack(text("unused %d", i));
    block(WORKER, 10);
    explain(PT_BY_SYSTEM, (struct pt_wait_cause){PT_THREAD_ON_FILE, .context = stack("fsync")});
    tick(600);
    tick(700);
    bounds.contexts = 50;
    pt_profile_set_bounds(rig.profile, &bounds);

    g_autofree struct pt_renumbering *renumbering = pt_profile_compact(rig.profile);
    REQUIRE(renumbering);
    pt_wall_time_renumber(rig.wall_time, renumbering);
    CHECK_TIME("off-cpu", "fsync;[file]", 0, 700, 690);
    finish(1000);
    CHECK_TIME("off-cpu", "fsync;[file]", 0, 1000, 990);
}

/* In both versions of cgroups, at the root, which is above every group. */
static void write_cgroup_files(int throttled_milliseconds)
{
    g_mkdir_with_parents(scratch("cgroup/cpu"), 0700);
    g_file_set_contents(scratch("cgroup/cpu.max"), "50000 100000\n", -1, NULL);
    g_file_set_contents(scratch("cgroup/cpu/cpu.cfs_quota_us"), "50000\n", -1, NULL);
    g_file_set_contents(scratch("cgroup/cpu/cpu.cfs_period_us"), "100000\n", -1, NULL);

    bool is_unified = !g_regex_match_simple("[:,]cpu[:,]", file_text("/proc/self/cgroup"), 0, 0);
    g_file_set_contents(scratch(is_unified ? "cgroup/cpu.stat" : "cgroup/cpu/cpu.stat"),
                        text("nr_throttled 3\nthrottled_%s %d%s\n", is_unified ? "usec" : "time",
                             throttled_milliseconds, is_unified ? "000" : "000000"),
                        -1, NULL);
}

static void begin_under_quota(void)
{
    write_cgroup_files(7000);
    set_up(pt_now(), scratch("cgroup"));
    rig.origin = pt_now() / MS * MS;
}

/* The total is read at real times. */
static void switch_in_on_time(double milliseconds)
{
    at(milliseconds);
    WAIT_UNTIL(pt_now() > rig.time);
    switch_in(WORKER, milliseconds);
}

TEST(a_wait_for_a_cpu_is_throttling_as_far_as_the_cgroup_says_so)
{
    begin_under_quota();
    block(MAIN, 1);
    sample(WORKER, "compute", 0, 50);
    preempt(WORKER, 50);
    write_cgroup_files(7040);
    switch_in_on_time(100);
    preempt(WORKER, 150);
    switch_in_on_time(200);
    finish(200);
    CHECK_TIME("run-queue", "compute;[CPU quota]", 0, 60000, 40);
    CHECK_TIME("run-queue", ANY, 0, 60000, 100);
    REQUIRE(pt_profile_count(rig.profile, PT_TABLE_NOTES) == 1);
    CHECK_CONTAINS(pt_profile_note(rig.profile, 0)->text, "CPU quota (0.5 CPUs)");
}

TEST(throttling_from_before_the_first_events_are_read_counts)
{
    write_cgroup_files(7000);
    build_rig(pt_now(), scratch("cgroup"));
    pt_wall_time_watch_quota(rig.wall_time, getpid());
    write_cgroup_files(7040);
    apply(0, (struct pt_event){.kind = PT_EVENT_SCHEDULING});
    name_threads();
    preempt(WORKER, 50);
    switch_in_on_time(100);
    finish(100);
    CHECK_TIME("run-queue", "[CPU quota]", 0, 60000, 40);
}

TEST(a_quota_that_a_launcher_sets_up_counts_from_the_exec)
{
    set_up(pt_now(), scratch("cgroup"));
    write_cgroup_files(7000);
    apply(WORKER, (struct pt_event){PT_EVENT_EXEC, .name = "worker"});
    preempt(WORKER, 50);
    write_cgroup_files(7040);
    switch_in_on_time(100);
    finish(100);
    CHECK_TIME("run-queue", "[CPU quota]", 0, 60000, 40);
}

TEST(a_wait_behind_a_sibling_is_no_throttling)
{
    begin_under_quota();
    sample(MAIN, "compute", 0, 1);
    preempt(WORKER, 50);
    write_cgroup_files(7040);
    switch_in_on_time(100);
    finish(100);
    CHECK_TIME("run-queue", "", 0, 60000, 50);
}
