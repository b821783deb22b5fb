/*
 * A row for each wait would not do for a program that switches a million times a second. So time is
 * counted in ticks, which grow longer while rows come too fast. A thread's turn, from one wake-up
 * by another thread to the next, matters only if a tick or a sample falls in it. Any other turn is
 * left out, and whoever it wakes is joined to the turn before it. The path then still passes
 * through the right threads and samples, and its times are off only by unbiased rounding.
 */
#include "src/pipeline/waits.h"

#include "src/base/clock.h"
#include "src/profile/thread_states.h"
#include "src/profile/wait_rows.h"
#include "src/target/wall_time.h"

#define SHORTEST_TICK (125 * PT_MICROSECOND)
#define LONGEST_TICK (100 * PT_MILLISECOND) /* the first beyond this is the last */
#define BUDGET_PERIOD (250 * PT_MILLISECOND)
#define ROWS_PER_PERIOD 1024 /* besides those for samples, which the sampling rate bounds */

/* A live view follows a thread from its latest wake-up that has a row, so that must be recent. */
#define LONGEST_DELAY (50 * PT_MILLISECOND)
#define LONGEST_DELAY_TICKS 16

struct pt_thread_waits {
    struct pt_task *task;
    uint64_t counted_until; /* the tick at which its present spell began */

    struct pt_wake_up wake_up; /* that began its turn */
    bool is_unwritten;
    uint64_t written_at; /* the time of its latest wake-up that has a row */

    bool came_from_lock;     /* its latest block was for one */
    uint64_t other_wait_due; /* until then, its latest other block is longer than the time since */

    struct pt_thread_waits *parent; /* or NULL */
    GList among_siblings;
    GQueue children; /* that have not exited, the newest last */
    GList among_parents;
    uint32_t awaited_tid; /* of the child that its latest row expects to wake it; or 0 */
    uint64_t awaited_at;
};

struct pt_waits {
    const struct pt_target *target;
    struct pt_wait_metrics metrics;
    bool sees_wake_ups;
    uint32_t main_tid;         /* 0 once its row is written */
    struct pt_task *main_task; /* until then */
    uint32_t launcher;         /* the same id, until it has adopted the thread that it waits for */
    GQueue parents;
    uint32_t time_event; /* as last told to the profile; or PT_NONE */

    uint64_t tick_length;
    uint64_t tick;
    uint64_t next_tick;
    uint64_t period_start;
    uint32_t period_rows;
};

/* --- Ticks --- */

/* The latest tick up to @time, which is seldom before the latest time that was asked about. */
static uint64_t tick_at(struct pt_waits *waits, uint64_t time)
{
    if (time >= waits->next_tick) {
        uint64_t rounded = time - time % waits->tick_length;

        waits->tick = MAX(rounded, waits->next_tick);
        waits->next_tick = rounded + waits->tick_length;
    }
    return time >= waits->tick ? waits->tick : time - time % waits->tick_length;
}

static void spend_row(struct pt_waits *waits)
{
    if (++waits->period_rows < ROWS_PER_PERIOD)
        return;
    /* An odd length does not keep step with a program's timers. */
    if (waits->tick_length < LONGEST_TICK)
        waits->tick_length = 2 * waits->tick_length + PT_MICROSECOND;
    waits->period_rows = ROWS_PER_PERIOD / 2;
    waits->period_start = waits->tick;
}

static void renew_budget(struct pt_waits *waits, uint64_t time)
{
    if (time < waits->period_start + BUDGET_PERIOD)
        return;
    for (uint32_t rows = waits->period_rows + 1; 4 * rows < ROWS_PER_PERIOD; rows *= 2)
        waits->tick_length = MAX((waits->tick_length - PT_MICROSECOND) / 2, SHORTEST_TICK);
    waits->period_start = time;
    waits->period_rows = 0;
}

/* --- Rows --- */

/* The metrics get their ids only after the source's events. */
static bool has_metrics(struct pt_waits *waits)
{
    struct pt_profile *profile = waits->target->profile;

    if (waits->metrics.path == PT_NONE) {
        pt_row_writer_flush_metrics(waits->target->rows);
        pt_profile_lock(profile);
        waits->metrics = pt_wait_metrics_find(profile);
        pt_profile_unlock(profile);
    }
    return waits->metrics.wall != PT_NONE;
}

static void append(struct pt_waits *waits, struct pt_task *task, struct pt_sample row)
{
    pt_row_writer_append(waits->target->rows, PT_LOG_WAITS, task, row);
}

static uint32_t context_of(struct pt_waits *waits, const struct pt_spell *spell)
{
    pt_profile_lock(waits->target->profile);
    uint32_t context = pt_spell_context(waits->target->profile, spell);
    pt_profile_unlock(waits->target->profile);
    return context;
}

/* False if it had its row already. */
static bool write_wake_up(struct pt_waits *waits, struct pt_thread_waits *thread)
{
    if (!thread->is_unwritten)
        return false;
    append(waits, thread->task, pt_row_of_wake_up(&waits->metrics, &thread->wake_up));
    thread->is_unwritten = false;
    thread->written_at = thread->wake_up.time;
    thread->awaited_tid = 0;
    return true;
}

static void write_main_thread(struct pt_waits *waits)
{
    const struct pt_target *target = waits->target;

    if (!waits->main_task || !has_metrics(waits))
        return;
    pt_profile_lock(target->profile);
    uint64_t start = pt_profile_start(target->profile);
    pt_profile_unlock(target->profile);
    if (!start)
        return;
    append(waits, waits->main_task,
           pt_row_of_main_thread(&waits->metrics, pt_task_row(target->tasks, waits->main_task),
                                 start, 0));
    waits->main_task = NULL;
    waits->main_tid = 0;
}

/* --- Threads --- */

static struct pt_thread_waits *waits_of(struct pt_task *task)
{
    if (!task->waits) {
        task->waits = g_new0(struct pt_thread_waits, 1);
        task->waits->task = task;
        task->waits->among_siblings.data = task->waits->among_parents.data = task->waits;
    }
    return task->waits;
}

static void adopt(struct pt_waits *waits, struct pt_thread_waits *parent,
                  struct pt_thread_waits *child)
{
    if (!parent->children.length)
        g_queue_push_tail_link(&waits->parents, &parent->among_parents);
    g_queue_push_tail_link(&parent->children, &child->among_siblings);
    child->parent = parent;
}

static void leave_parent(struct pt_waits *waits, struct pt_thread_waits *child)
{
    struct pt_thread_waits *parent = g_steal_pointer(&child->parent);

    if (!parent)
        return;
    g_queue_unlink(&parent->children, &child->among_siblings);
    if (!parent->children.length)
        g_queue_unlink(&waits->parents, &parent->among_parents);
}

static void end_thread(struct pt_waits *waits, struct pt_thread_waits *thread)
{
    write_wake_up(waits, thread);
    leave_parent(waits, thread);
    while (thread->children.length)
        leave_parent(waits, g_queue_peek_head(&thread->children));
}

static void wake(struct pt_waits *waits, struct pt_thread_waits *thread,
                 struct pt_thread_waits *waker, uint64_t time, uint64_t tick)
{
    struct pt_wake_up wake_up = waker->wake_up;

    if (!waker->is_unwritten || tick > waker->wake_up.counted_from) {
        if (write_wake_up(waits, waker))
            spend_row(waits);
        wake_up.waker = pt_task_row(waits->target->tasks, waker->task);
        wake_up.left_at = time;
    }
    wake_up.time = time;
    wake_up.counted_from = tick;
    thread->wake_up = wake_up;
    thread->is_unwritten = true;
    thread->counted_until = tick;

    uint64_t delay = MAX(LONGEST_DELAY, LONGEST_DELAY_TICKS * waits->tick_length);
    if (thread->awaited_tid || time >= thread->written_at + delay) {
        write_wake_up(waits, thread);
        spend_row(waits);
    }
}

static bool is_in_convoy(const struct pt_thread_waits *thread, uint64_t time)
{
    return thread->came_from_lock && time >= thread->other_wait_due;
}

/* A lock or a pause keeps a thread out for a while, but it needs nothing that the waker did before.
 * Only where threads keep queueing for a lock does that set their pace. */
static bool is_exclusion(const struct pt_thread_waits *thread, const struct pt_thread_waits *waker,
                         const struct pt_spell *spell)
{
    const char *pausing_name = waker->task->process->pausing_name;

    return (*pausing_name && g_str_equal(pausing_name, waker->task->kernel_name)) ||
           (spell->state == PT_THREAD_ON_LOCK &&
            !(is_in_convoy(thread, spell->begin) && is_in_convoy(waker, spell->end)));
}

static void end_exclusion(struct pt_waits *waits, struct pt_thread_waits *thread,
                          struct pt_thread_waits *waker, const struct pt_spell *spell,
                          uint64_t first_tick, uint64_t last_tick)
{
    if (write_wake_up(waits, thread))
        spend_row(waits);
    append(waits, thread->task, pt_row_of_exclusion(&waits->metrics, spell->begin, first_tick));
    spend_row(waits);
    wake(waits, thread, waker, spell->end, last_tick);
    if (write_wake_up(waits, thread))
        spend_row(waits);
}

static void take_spell(void *user, struct pt_task *task, const struct pt_spell *spell)
{
    struct pt_waits *waits = user;

    if (!waits->sees_wake_ups || !has_metrics(waits))
        return;

    struct pt_thread_waits *thread = waits_of(task);
    struct pt_thread_waits *waker = spell->waker ? waits_of(spell->waker) : NULL;
    uint64_t begin = thread->counted_until ?: spell->begin - spell->begin % SHORTEST_TICK;
    uint64_t end = MAX(tick_at(waits, spell->end), begin);

    renew_budget(waits, spell->end);
    thread->counted_until = end;
    /* A block that took no time is told late, perhaps after the waker's turn. */
    if (waker && waker != thread && waker->wake_up.time <= spell->end) {
        if (!is_exclusion(thread, waker, spell))
            wake(waits, thread, waker, spell->end, end);
        else if (end > begin)
            end_exclusion(waits, thread, waker, spell, begin, end);
    } else if (end > begin && !pt_thread_state_is_on_cpu(spell->state)) {
        if (write_wake_up(waits, thread))
            spend_row(waits);
        append(waits, task,
               pt_row_of_wait(&waits->metrics, pt_thread_state_is_queued(spell->state),
                              context_of(waits, spell), begin, end));
        thread->awaited_tid = 0;
        spend_row(waits);
    }
    if (pt_thread_state_is_blocked(spell->state)) {
        thread->came_from_lock = spell->state == PT_THREAD_ON_LOCK;
        if (!thread->came_from_lock)
            thread->other_wait_due = MAX(thread->other_wait_due, 2 * spell->end - spell->begin);
    }
}

/* NULL for one outside the target. */
static struct pt_task *find_task(struct pt_waits *waits, uint32_t pid, uint32_t tid)
{
    struct pt_task_process *process = tid ? pt_tasks_find_process(waits->target->tasks, pid) : NULL;

    return process ? pt_tasks_find_in(waits->target->tasks, process, tid) : NULL;
}

static void take_fork(struct pt_waits *waits, const struct pt_event *event)
{
    struct pt_task *child = find_task(waits, event->pid, event->tid);
    struct pt_task *parent = find_task(waits, event->fork.parent_pid, event->fork.parent_tid);

    if (!child || !parent || child == parent || child->waits || !event->time ||
        child->birth_time != event->time || !has_metrics(waits))
        return;
    adopt(waits, waits_of(parent), waits_of(child));
    /* With no earlier row to make stale, this one can wait until it matters. */
    child->waits->written_at = event->time;
    wake(waits, child->waits, parent->waits, event->time, tick_at(waits, event->time));
}

static void take_fact(struct pt_waits *waits, const struct pt_event *event)
{
    if (waits->sees_wake_ups || !g_str_equal(event->fact.key, "wake-ups") ||
        !g_str_equal(event->fact.value, "seen"))
        return;
    waits->sees_wake_ups = true;
    pt_row_writer_add_metric(waits->target->rows,
                             &(struct pt_metric){.name = PT_CRITICAL_PATH_METRIC,
                                                 .kind = PT_METRIC_AGENT,
                                                 .unit = PT_UNIT_NANOSECONDS});
}

static void take_sample(struct pt_waits *waits, uint32_t source, const struct pt_event *event)
{
    struct pt_profile *profile = waits->target->profile;
    struct pt_task *task = find_task(waits, event->pid, event->tid);
    uint32_t metric =
        pt_row_writer_metric_of(waits->target->rows, source, event->sample.values->counter);

    if (task && task->waits)
        write_wake_up(waits, task->waits);
    if (metric == waits->time_event || metric == PT_NONE)
        return;
    waits->time_event = metric;
    pt_profile_lock(profile);
    pt_profile_put_fact(profile, PT_TIME_EVENT_FACT, pt_profile_metric(profile, metric)->name);
    pt_profile_unlock(profile);
}

static void take_exit(struct pt_waits *waits, const struct pt_event *event)
{
    struct pt_task *task = find_task(waits, event->pid, event->tid);

    if (task && task->waits)
        end_thread(waits, task->waits);
}

void pt_waits_apply(struct pt_waits *waits, uint32_t source, const struct pt_event *event)
{
    if (waits->main_tid && event->tid == waits->main_tid)
        waits->main_task = find_task(waits, event->pid, event->tid) ?: waits->main_task;
    if (event->kind == PT_EVENT_FACT)
        take_fact(waits, event);
    if (!waits->sees_wake_ups)
        return;
    if (event->kind == PT_EVENT_FORK)
        take_fork(waits, event);
    else if (event->kind == PT_EVENT_EXIT)
        take_exit(waits, event);
    else if (event->kind == PT_EVENT_SAMPLE && event->sample.run_time && event->sample.value_count)
        take_sample(waits, source, event);
}

/* A shell waits for its job until the very end, and would otherwise be all of a live view's path.
 */
static void expect_children(struct pt_waits *waits, uint64_t time)
{
    for (GList *link = waits->parents.head; link; link = link->next) {
        struct pt_thread_waits *parent = link->data;
        struct pt_thread_waits *child = g_queue_peek_tail(&parent->children);
        struct pt_spell spell = pt_wall_time_present(waits->target->wall_time, parent->task);

        if (spell.state != PT_THREAD_ON_CHILD ||
            (parent->awaited_tid == child->task->tid &&
             time < parent->awaited_at + PT_EXPECTATION_INTERVAL))
            continue;
        write_wake_up(waits, parent);
        write_wake_up(waits, child);
        append(waits, parent->task,
               pt_row_of_expectation(&waits->metrics, context_of(waits, &spell), time,
                                     pt_task_row(waits->target->tasks, child->task)));
        parent->awaited_tid = child->task->tid;
        parent->awaited_at = time;
    }
}

/* After an attach, only an agent can tell whom a launcher has started. */
static void adopt_main_thread(struct pt_waits *waits)
{
    struct pt_task *launcher = find_task(waits, waits->launcher, waits->launcher);
    struct pt_task *child =
        launcher ? find_task(waits, waits->launcher, launcher->process->main_tid) : NULL;

    if (!child || !waits->sees_wake_ups || !has_metrics(waits))
        return;
    waits->launcher = 0;
    if (child != launcher && child->state != PT_THREAD_EXITED && !waits_of(child)->parent)
        adopt(waits, waits_of(launcher), child->waits);
}

void pt_waits_tick(struct pt_waits *waits, uint64_t time)
{
    write_main_thread(waits);
    adopt_main_thread(waits);
    expect_children(waits, time);
}

void pt_waits_finish(struct pt_waits *waits, uint64_t time)
{
    pt_waits_tick(waits, time);
    waits->sees_wake_ups = false; /* nothing has ended the spells that are still to be told */
}

void pt_waits_thread_gone(struct pt_waits *waits, struct pt_task *task)
{
    if (task == waits->main_task) {
        write_main_thread(waits);
        waits->main_task = NULL;
    }
    if (task->waits)
        end_thread(waits, task->waits);
    g_clear_pointer(&task->waits, g_free);
}

void pt_waits_set_main_thread(struct pt_waits *waits, uint32_t tid)
{
    waits->main_tid = waits->launcher = tid;
}

struct pt_waits *pt_waits_create(const struct pt_target *target)
{
    struct pt_waits *waits = g_new(struct pt_waits, 1);

    *waits = (struct pt_waits){target,
                               {PT_NONE, PT_NONE, PT_NONE, PT_NONE},
                               .time_event = PT_NONE,
                               .tick_length = SHORTEST_TICK};
    pt_wall_time_listen(target->wall_time, take_spell, waits);
    return waits;
}

void pt_waits_destroy(struct pt_waits *waits)
{
    g_free(waits);
}
