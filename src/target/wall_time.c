#include "src/target/wall_time.h"

#include "src/base/clock.h"
#include "src/profile/thread_states.h"
#include "src/profile/waiting.h"
#include "src/target/throttling.h"

/* A long spell has rows of its own, and short ones are summed over a stretch. Both limits grow with
 * the number of busy threads, which bounds the rows for each second. */
#define LONG_SPELL (5 * PT_MILLISECOND)
#define STRETCH (50 * PT_MILLISECOND)
#define LONG_SPELL_PER_BUSY_THREAD PT_MILLISECOND
#define LONGEST_STRETCH (250 * PT_MILLISECOND)

/* Turns on a crowded CPU last a few milliseconds each, and when they fell tells nothing. */
#define LONG_TURN (20 * PT_MILLISECOND)

/* A wait that goes on is booked this often. Until then it can still be explained. */
#define BOOKING_INTERVAL (500 * PT_MILLISECOND)
#define BOOKING_INTERVAL_PER_THREAD (4 * PT_MILLISECOND)

/* A thread can be woken while it is still leaving its CPU. */
#define EARLIEST_WAKE_UP (100 * PT_MICROSECOND)

/* A sample says where a thread is until it has run for this many further periods. */
#define SAMPLE_REACH 4

struct pt_timed_thread {
    struct pt_task *task;
    GList link;

    struct pt_spell spell; /* the present one; a block is PT_THREAD_BLOCKED, whatever its cause */
    bool presumed;         /* no event has shown that state, so the first one may contradict it */
    bool spins;
    struct pt_wait_cause causes[PT_CAUSE_ORIGINS];
    struct {
        uint64_t time; /* 0 if there was none */
        uint32_t pid;
        uint32_t tid;
    } early_wake;

    uint64_t sampled_at;
    uint32_t sampled_context;
    uint64_t sample_reach; /* CPU time for which that still holds, from summed_until on */

    uint64_t summed_until;
    struct pt_time_sums sums;
    uint32_t ongoing_row; /* the thread's id under which the spell shows; or PT_NONE */
    bool ongoing_is_stale;
    struct pt_quota_member quota;
};

struct spell_listener {
    pt_spell_fn *listen;
    void *user;
};

struct pt_wall_time {
    struct pt_tasks *tasks;
    struct pt_row_writer *rows;
    struct pt_throttling *throttling;
    struct pt_time_destination destination;
    GArray *listeners;
    GQueue threads; /* that have not exited */

    bool enabled;
    bool has_switches;
    uint64_t origin; /* nothing before it is booked; 0 stands for the next event that has a time */
    uint64_t ticked_at;
    uint64_t long_spell;
    uint64_t stretch;
};

struct pt_wall_time *pt_wall_time_create(struct pt_profile *profile, struct pt_tasks *tasks,
                                         struct pt_row_writer *rows, const char *cgroup_root)
{
    struct pt_wall_time *wall_time = g_new(struct pt_wall_time, 1);

    *wall_time = (struct pt_wall_time){tasks,
                                       rows,
                                       pt_throttling_create(profile, cgroup_root),
                                       {profile, PT_NONE, PT_NONE, PT_NONE, PT_NONE},
                                       g_array_new(false, false, sizeof(struct spell_listener)),
                                       .long_spell = LONG_SPELL,
                                       .stretch = STRETCH};
    return wall_time;
}

void pt_wall_time_destroy(struct pt_wall_time *wall_time)
{
    pt_throttling_destroy(wall_time->throttling);
    g_array_unref(wall_time->listeners);
    g_free(wall_time);
}

static void add_metric(struct pt_wall_time *wall_time, const char *name)
{
    pt_row_writer_add_metric(wall_time->rows, &(struct pt_metric){.name = name,
                                                                  .kind = PT_METRIC_AGENT,
                                                                  .unit = PT_UNIT_NANOSECONDS,
                                                                  .spread = true});
}

void pt_wall_time_enable(struct pt_wall_time *wall_time, bool has_switches)
{
    if (wall_time->enabled)
        return;
    wall_time->enabled = true;
    wall_time->has_switches = has_switches;
    wall_time->origin = has_switches ? PT_TIME_END : 0;
    add_metric(wall_time, PT_WALL_METRIC);
    if (has_switches)
        add_metric(wall_time, PT_RUN_QUEUE_METRIC);
    add_metric(wall_time, PT_OFF_CPU_METRIC);
}

void pt_wall_time_watch_quota(struct pt_wall_time *wall_time, uint32_t pid)
{
    pt_throttling_watch(wall_time->throttling, pid);
}

void pt_wall_time_listen(struct pt_wall_time *wall_time, pt_spell_fn *listen, void *user)
{
    g_array_append_vals(wall_time->listeners, &(struct spell_listener){listen, user}, 1);
}

/* --- From spells to rows --- */

static struct pt_spell explained_spell(const struct pt_wall_time *wall_time,
                                       const struct pt_timed_thread *thread)
{
    struct pt_spell spell = thread->spell;

    spell.begin = MAX(spell.begin, wall_time->origin);
    for (int i = 0; thread->spell.state == PT_THREAD_BLOCKED && i < PT_CAUSE_ORIGINS; i++) {
        spell.state = thread->causes[i].state ?: spell.state;
        spell.context = thread->causes[i].context ?: spell.context;
        spell.label = thread->causes[i].label ?: spell.label;
    }
    return spell;
}

struct pt_spell pt_wall_time_present(const struct pt_wall_time *wall_time,
                                     const struct pt_task *task)
{
    return task->timed ? explained_spell(wall_time, task->timed) : (struct pt_spell){0};
}

static uint32_t recent_context(const struct pt_timed_thread *thread)
{
    return thread->sample_reach ? thread->sampled_context : PT_CONTEXT_ROOT;
}

/* The metrics get their ids only after the source's events. */
static void find_metrics(struct pt_wall_time *wall_time)
{
    struct pt_time_destination *to = &wall_time->destination;

    if (to->wall != PT_NONE || to->off_cpu != PT_NONE)
        return;
    to->wall = pt_row_writer_agent_metric(wall_time->rows, PT_WALL_METRIC);
    to->run_queue = pt_row_writer_agent_metric(wall_time->rows, PT_RUN_QUEUE_METRIC);
    to->off_cpu = pt_row_writer_agent_metric(wall_time->rows, PT_OFF_CPU_METRIC);
}

/* Writes the sums, and shows @ongoing in place of what was shown. All under one lock, or a query
 * could see a wait twice. */
static void book(struct pt_wall_time *wall_time, struct pt_timed_thread *thread,
                 const struct pt_spell *ongoing)
{
    if (thread->sums.begin == thread->sums.end && !ongoing && thread->ongoing_row == PT_NONE)
        return;
    find_metrics(wall_time);

    struct pt_time_destination to = wall_time->destination;
    uint32_t row = pt_task_row(wall_time->tasks, thread->task);
    pt_profile_lock(to.profile);
    to.thread = thread->ongoing_row;
    if (to.thread != PT_NONE)
        pt_time_hide_ongoing(&to);
    to.thread = row;
    pt_time_sums_write(&thread->sums, &to, recent_context(thread));
    if (ongoing)
        pt_time_show_ongoing(&to, ongoing);
    pt_profile_unlock(to.profile);
    thread->ongoing_row = ongoing ? row : PT_NONE;
    thread->ongoing_is_stale = false;
}

static uint64_t unsummed_since(const struct pt_wall_time *wall_time,
                               const struct pt_timed_thread *thread)
{
    return MAX(thread->summed_until, wall_time->origin);
}

/* Adds the present spell up to @time to the sums, and books those if they are due. */
static void sum_until(struct pt_wall_time *wall_time, struct pt_timed_thread *thread, uint64_t time)
{
    struct pt_spell part = explained_spell(wall_time, thread);
    uint64_t spell_begin = part.begin;

    part.begin = unsummed_since(wall_time, thread);
    part.end = time;
    if (part.end <= part.begin || part.state == PT_THREAD_UNKNOWN)
        return;

    uint64_t least = thread->spell.state == PT_THREAD_BLOCKED
                         ? wall_time->long_spell
                         : MAX(wall_time->long_spell, LONG_TURN);
    bool stands_alone = time - spell_begin >= least || thread->ongoing_row != PT_NONE;
    if (stands_alone && thread->sums.begin != thread->sums.end)
        book(wall_time, thread, NULL);
    pt_time_sums_add(&thread->sums, &part);
    thread->summed_until = time;
    if (pt_thread_state_is_on_cpu(part.state))
        thread->sample_reach -= MIN(thread->sample_reach, part.end - part.begin);
    if (stands_alone || thread->sums.end - thread->sums.begin >= wall_time->stretch)
        book(wall_time, thread, NULL);
}

/* --- From events to spells --- */

static void end_spell(struct pt_wall_time *wall_time, struct pt_timed_thread *thread, uint64_t time,
                      struct pt_task *waker)
{
    sum_until(wall_time, thread, time);
    for (guint i = 0; i < wall_time->listeners->len; i++) {
        const struct spell_listener *listener =
            &g_array_index(wall_time->listeners, struct spell_listener, i);
        struct pt_spell spell = explained_spell(wall_time, thread);

        spell.end = time;
        spell.waker = waker;
        if (spell.state != PT_THREAD_UNKNOWN && spell.end >= spell.begin)
            listener->listen(listener->user, thread->task, &spell);
    }
    thread->spell.begin = thread->summed_until = time;
}

/* Makes a spell of its own of the part of a wait for a CPU that was due to a quota. */
static void split_off_throttling(struct pt_wall_time *wall_time, struct pt_timed_thread *thread,
                                 uint64_t time)
{
    uint64_t begin = unsummed_since(wall_time, thread);

    if (thread->spell.state != PT_THREAD_RUNNABLE || time <= begin)
        return;

    uint64_t throttled = pt_throttling_claim(wall_time->throttling, &thread->quota,
                                             thread->task->process->pid, begin, time);
    if (!throttled)
        return;
    if (thread->summed_until > thread->spell.begin)
        end_spell(wall_time, thread, begin, NULL);
    thread->spell.state = PT_THREAD_THROTTLED;
    end_spell(wall_time, thread, begin + throttled, NULL);
    thread->spell.state = PT_THREAD_RUNNABLE;
}

static void move(struct pt_wall_time *wall_time, struct pt_timed_thread *thread,
                 enum pt_thread_state state, uint64_t time, struct pt_task *waker)
{
    bool was_blocked = thread->spell.state == PT_THREAD_BLOCKED;
    uint32_t blocked_at = explained_spell(wall_time, thread).context;

    time = MAX(time, thread->summed_until);
    split_off_throttling(wall_time, thread, time);
    end_spell(wall_time, thread, time, waker);
    for (int i = 0; was_blocked && i < PT_CAUSE_ORIGINS; i++) {
        if (!thread->causes[i].lasting)
            thread->causes[i] = (struct pt_wait_cause){0};
    }
    thread->spell.state = state;
    thread->spell.context = state != PT_THREAD_RUNNABLE ? PT_CONTEXT_ROOT
                            : was_blocked               ? blocked_at
                                                        : recent_context(thread);
    thread->presumed = false;
    thread->ongoing_is_stale = true;
    pt_throttling_move(&thread->quota, pt_thread_state_is_on_cpu(state), time);
}

static enum pt_thread_state on_cpu_state(const struct pt_timed_thread *thread)
{
    return thread->spins ? PT_THREAD_SPINNING : PT_THREAD_RUNNING;
}

/* Says what the thread has been doing so far, unless that is known. */
static void settle(struct pt_timed_thread *thread, enum pt_thread_state state, bool presumed)
{
    if (!thread->presumed)
        return;
    thread->spell.state = state;
    thread->presumed = presumed;
    thread->ongoing_is_stale = true;
    pt_throttling_move(&thread->quota, pt_thread_state_is_on_cpu(state), thread->summed_until);
}

/* NULL for one that is not followed. */
static struct pt_timed_thread *timed(struct pt_wall_time *wall_time, struct pt_task *task,
                                     const struct pt_task *parent, uint64_t time)
{
    if (task->timed || !wall_time->enabled || !task->tid || task->tid == UINT32_MAX ||
        task->state == PT_THREAD_EXITED)
        return task->timed;

    struct pt_timed_thread *thread = task->timed = g_new(struct pt_timed_thread, 1);
    *thread = (struct pt_timed_thread){task,
                                       {.data = thread},
                                       {.begin = time},
                                       .presumed = true,
                                       .summed_until = time,
                                       .ongoing_row = PT_NONE};
    g_queue_push_tail_link(&wall_time->threads, &thread->link);
    pt_throttling_join(wall_time->throttling, &thread->quota, task->process->pid,
                       parent && parent->timed ? &parent->timed->quota : NULL, time);
    return thread;
}

/* NULL for one outside the target. */
static struct pt_task *find_task(struct pt_wall_time *wall_time, uint32_t pid, uint32_t tid)
{
    struct pt_task_process *process = tid ? pt_tasks_find_process(wall_time->tasks, pid) : NULL;

    return process ? pt_tasks_find_in(wall_time->tasks, process, tid) : NULL;
}

static void switch_in(struct pt_wall_time *wall_time, struct pt_timed_thread *thread, uint64_t time)
{
    settle(thread,
           pt_thread_state_is_on_cpu(thread->spell.state) ? PT_THREAD_RUNNABLE : PT_THREAD_BLOCKED,
           false);
    if (thread->spell.state == PT_THREAD_BLOCKED && thread->early_wake.time &&
        thread->early_wake.time + EARLIEST_WAKE_UP >= thread->spell.begin)
        move(wall_time, thread, PT_THREAD_RUNNABLE, thread->spell.begin,
             find_task(wall_time, thread->early_wake.pid, thread->early_wake.tid));
    thread->early_wake.time = 0;
    move(wall_time, thread, on_cpu_state(thread), time, NULL);
}

static void wake(struct pt_wall_time *wall_time, struct pt_timed_thread *thread,
                 const struct pt_event *event)
{
    settle(thread, PT_THREAD_BLOCKED, false);
    if (thread->spell.state == PT_THREAD_BLOCKED) {
        move(wall_time, thread, PT_THREAD_RUNNABLE, event->time,
             find_task(wall_time, event->wake.waker_pid, event->wake.waker_tid));
        return;
    }
    thread->early_wake.time = event->time;
    thread->early_wake.pid = event->wake.waker_pid;
    thread->early_wake.tid = event->wake.waker_tid;
}

/* From what /proc said when the thread was found. A file says nothing. */
static void presume_state(struct pt_timed_thread *thread)
{
    if (thread->spell.state == PT_THREAD_UNKNOWN && thread->task->state != PT_THREAD_UNKNOWN)
        settle(thread,
               thread->task->state == PT_THREAD_RUNNING ? PT_THREAD_RUNNING : PT_THREAD_BLOCKED,
               true);
}

static void end_thread(struct pt_wall_time *wall_time, struct pt_timed_thread *thread,
                       uint64_t time)
{
    move(wall_time, thread, PT_THREAD_EXITED, time, NULL);
    book(wall_time, thread, NULL);
    pt_throttling_leave(wall_time->throttling, &thread->quota, time);
    pt_time_sums_clear(&thread->sums);
    g_queue_unlink(&wall_time->threads, &thread->link);
    thread->task->timed = NULL;
    g_free(thread);
}

static void apply_to_thread(struct pt_wall_time *wall_time, struct pt_timed_thread *thread,
                            const struct pt_event *event)
{
    switch (event->kind) {
    case PT_EVENT_FORK:
        if (event->time && event->time == thread->task->birth_time)
            settle(thread, wall_time->has_switches ? PT_THREAD_RUNNABLE : PT_THREAD_RUNNING, false);
        break;
    case PT_EVENT_EXEC:
        settle(thread, PT_THREAD_RUNNING, false);
        thread->sample_reach = 0;
        /* Launchers change the cgroup just before. */
        pt_throttling_rejoin(wall_time->throttling, &thread->quota, event->pid, event->time);
        break;
    case PT_EVENT_EXIT:
        settle(thread, PT_THREAD_RUNNING, false);
        end_thread(wall_time, thread, event->time);
        break;
    case PT_EVENT_WAKE:
        wake(wall_time, thread, event);
        break;
    case PT_EVENT_SWITCH:
        if (!event->context_switch.out) {
            switch_in(wall_time, thread, event->time);
            break;
        }
        settle(thread, PT_THREAD_RUNNING, false);
        move(wall_time, thread,
             event->context_switch.preempted ? PT_THREAD_RUNNABLE : PT_THREAD_BLOCKED, event->time,
             NULL);
        break;
    default:
        break;
    }
}

void pt_wall_time_apply(struct pt_wall_time *wall_time, const struct pt_event *event)
{
    const struct pt_task *parent = NULL;

    switch (event->kind) {
    case PT_EVENT_SCHEDULING:
        pt_wall_time_enable(wall_time, true);
        wall_time->origin = MIN(wall_time->origin, event->time);
        return;
    case PT_EVENT_FORK:
        parent = find_task(wall_time, event->fork.parent_pid, event->fork.parent_tid);
        break;
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
    case PT_EVENT_EXIT:
    case PT_EVENT_SWITCH:
    case PT_EVENT_WAKE:
        break;
    default:
        return;
    }
    if (!wall_time->enabled || !event->tid)
        return;
    wall_time->origin = wall_time->origin ?: event->time;

    struct pt_timed_thread *thread = timed(
        wall_time, pt_tasks_get(wall_time->tasks, event->pid, event->tid), parent, event->time);
    if (thread)
        apply_to_thread(wall_time, thread, event);
}

void pt_wall_time_before_rename(struct pt_wall_time *wall_time, const struct pt_event *event)
{
    struct pt_task *task = find_task(wall_time, event->pid, event->tid);
    struct pt_timed_thread *thread = task ? task->timed : NULL;

    if (!thread)
        return;

    /* A name that is held for a moment is not worth a row. */
    uint64_t held = event->time - MIN(MAX(task->named_at, wall_time->origin), event->time);
    if (held < wall_time->long_spell && thread->ongoing_row == PT_NONE)
        return;
    sum_until(wall_time, thread, event->time);
    book(wall_time, thread, NULL);
}

void pt_wall_time_take_sample(struct pt_wall_time *wall_time, struct pt_task *task,
                              const struct pt_event *event, uint32_t context)
{
    struct pt_timed_thread *thread = timed(wall_time, task, NULL, event->time);
    uint64_t run_time = event->sample.run_time;

    if (!thread)
        return;
    wall_time->origin = wall_time->origin ?: event->time;
    settle(thread, PT_THREAD_RUNNING, false);
    if (!pt_thread_state_is_on_cpu(thread->spell.state)) {
        /* A counter may overflow in the scheduler, just after the record of a switch. */
        if (event->sample.in_kernel)
            return;
        move(wall_time, thread, on_cpu_state(thread), event->time - MIN(run_time, event->time),
             NULL);
    }

    uint64_t since = unsummed_since(wall_time, thread);
    if (event->time < since)
        return;
    thread->sampled_at = event->time;
    if (run_time) {
        pt_time_sums_add_sample(&thread->sums, context, run_time);
        thread->sampled_context = context;
        thread->sample_reach = event->time - since + SAMPLE_REACH * run_time;
    }
    if (event->time - since >= wall_time->stretch)
        sum_until(wall_time, thread, event->time);
}

void pt_wall_time_explain(struct pt_wall_time *wall_time, struct pt_task *task,
                          enum pt_cause_origin origin, const struct pt_wait_cause *cause)
{
    if (!task->timed)
        return;
    task->timed->causes[origin] = *cause;
    task->timed->ongoing_is_stale = true;
}

void pt_wall_time_correct(struct pt_wall_time *wall_time, struct pt_task *task,
                          enum pt_thread_state state, uint64_t time)
{
    struct pt_timed_thread *thread = task->timed;

    if (!thread)
        return;
    if (pt_thread_state_is_on_cpu(state)) {
        thread->spins = state == PT_THREAD_SPINNING;
        if (pt_thread_state_is_on_cpu(thread->spell.state) && thread->spell.state != state)
            move(wall_time, thread, state, time, NULL);
        return;
    }

    bool blocked = state == PT_THREAD_BLOCKED;
    settle(thread, blocked ? PT_THREAD_BLOCKED : PT_THREAD_RUNNING, !blocked);
    if (blocked != (thread->spell.state == PT_THREAD_BLOCKED))
        move(wall_time, thread, blocked || wall_time->has_switches ? state : on_cpu_state(thread),
             time, NULL);
}

/* --- Keeping up with the present --- */

static void catch_up(struct pt_wall_time *wall_time, struct pt_timed_thread *thread, uint64_t time,
                     uint64_t booking_interval)
{
    presume_state(thread);
    if (thread->spell.state == PT_THREAD_UNKNOWN)
        return;

    bool runs = pt_thread_state_is_on_cpu(thread->spell.state) && !thread->presumed;
    if (runs && !wall_time->has_switches) {
        /* A poll may yet show that it has been blocked since its latest sample. */
        sum_until(wall_time, thread, thread->sampled_at);
        runs = false;
    }
    if (runs || time >= unsummed_since(wall_time, thread) + booking_interval) {
        split_off_throttling(wall_time, thread, time);
        sum_until(wall_time, thread, time);
    }

    struct pt_spell rest = explained_spell(wall_time, thread);
    rest.begin = unsummed_since(wall_time, thread);
    if (thread->ongoing_row == PT_NONE || thread->ongoing_is_stale)
        book(wall_time, thread, runs ? NULL : &rest);
    if (!thread->presumed)
        pt_task_follow_state(wall_time->tasks, thread->task, rest.state);
}

void pt_wall_time_tick(struct pt_wall_time *wall_time, uint64_t time)
{
    uint64_t booking_interval =
        MAX(BOOKING_INTERVAL, wall_time->threads.length * BOOKING_INTERVAL_PER_THREAD);
    uint64_t busy = 0;

    if (!wall_time->origin || time <= wall_time->origin ||
        time < wall_time->ticked_at + wall_time->stretch)
        return;
    pt_throttling_poll(wall_time->throttling);
    for (GList *link = wall_time->threads.head, *next; link; link = next) {
        struct pt_timed_thread *thread = link->data;

        next = link->next;
        busy += thread->spell.begin > wall_time->ticked_at ||
                pt_thread_state_is_on_cpu(thread->spell.state);
        if (thread->task->state == PT_THREAD_EXITED)
            end_thread(wall_time, thread, thread->task->exit_time ?: time);
        else
            catch_up(wall_time, thread, time, booking_interval);
    }
    wall_time->ticked_at = time;
    wall_time->long_spell = CLAMP(busy * LONG_SPELL_PER_BUSY_THREAD, LONG_SPELL, LONGEST_STRETCH);
    wall_time->stretch = MAX(wall_time->long_spell, STRETCH);
}

void pt_wall_time_thread_gone(struct pt_wall_time *wall_time, struct pt_task *task, uint64_t time)
{
    if (!task->timed)
        return;
    presume_state(task->timed);
    end_thread(wall_time, task->timed, task->exit_time ?: MAX(time, wall_time->ticked_at));
}

struct context_change {
    struct pt_profile *profile;
    struct pt_renumbering *renumbering;
};

static uint32_t renumber(void *user, uint32_t context)
{
    const struct context_change *change = user;

    return pt_profile_restore_context(change->profile, change->renumbering, context);
}

void pt_wall_time_renumber(struct pt_wall_time *wall_time, struct pt_renumbering *renumbering)
{
    struct context_change change = {wall_time->destination.profile, renumbering};

    for (GList *link = wall_time->threads.head; link; link = link->next) {
        struct pt_timed_thread *thread = link->data;

        thread->spell.context = renumber(&change, thread->spell.context);
        thread->sampled_context = renumber(&change, thread->sampled_context);
        for (int i = 0; i < PT_CAUSE_ORIGINS; i++)
            thread->causes[i].context = renumber(&change, thread->causes[i].context);
        pt_time_sums_renumber(&thread->sums, renumber, &change);
    }
}
