#include "agents/pthread/thread_states.h"

#include "agents/lib/sums.h"
#include "src/base/clock.h"

/* A thread counts as parked until its recent CPU time first reaches this. A timer thread never gets
 * there, since that drains by a fiftieth of the time for which it is blocked. One that only its
 * siblings wake is no timer, and may be starved by them, so there it drains more slowly. */
#define LEAST_WORK (3 * PT_MILLISECOND)
#define DRAIN_DIVISOR 50
#define STARVED_DRAIN_DIVISOR 500

#define BOOKING_INTERVAL (200 * PT_MILLISECOND)
/* Threads that only sleep are booked more rarely the more there are, to keep recordings small. */
#define BOOKING_INTERVAL_PER_THREAD (4 * PT_MILLISECOND)
#define LONGEST_WAKE_UP (500 * PT_MILLISECOND)

void **pt_pthread_thread_slot(const struct pt_agent_thread *thread)
{
    return &((struct pt_pthread_thread *)thread->data)->slot;
}

void **pt_pthread_process_slot(const struct pt_agent_process *process)
{
    return &((struct pt_pthread_process *)process->data)->slot;
}

void *pt_pthread_level_thread(const struct pt_agent_thread *thread)
{
    return thread->tid ? *pt_pthread_thread_slot(thread) : NULL;
}

static enum pt_wait_reason reason_of(const struct pt_pthread_thread *thread)
{
    return thread->reported.reason ?: thread->polled;
}

/* No thread is parked or merely asleep at a lock or a barrier. To a level, an OpenMP barrier may be
 * just another futex or condition. */
static bool is_at_lock_or_barrier(const struct pt_pthread_thread *thread)
{
    return reason_of(thread) == PT_WAIT_LOCK || reason_of(thread) == PT_WAIT_BARRIER ||
           thread->polled == PT_WAIT_BARRIER;
}

static enum pt_agent_thread_state blocked_state(const struct pt_pthread_thread *thread)
{
    switch (reason_of(thread)) {
    case PT_WAIT_UNKNOWN:
    case PT_WAIT_SLEEP:
    case PT_WAIT_JOIN:
        return PT_AGENT_SLEEPING;
    case PT_WAIT_IO:
        return PT_AGENT_IN_IO;
    default:
        return thread->has_worked || is_at_lock_or_barrier(thread) ? PT_AGENT_WAITING
                                                                   : PT_AGENT_SLEEPING;
    }
}

static enum pt_agent_thread_state state_of(const struct pt_pthread_thread *thread)
{
    if (thread->sched == PT_BLOCKED)
        return blocked_state(thread);
    if (!thread->seen_spinning && !thread->reported.spinning)
        return PT_AGENT_RUNNING;
    return thread->sched == PT_ON_CPU ? PT_AGENT_SPINNING : PT_AGENT_WAITING;
}

static bool is_followed(const struct pt_pthread_thread *thread)
{
    return thread->sched != PT_UNSEEN && thread->sched != PT_GONE;
}

static void update_role(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    static const enum pt_idleness_role roles[PT_AGENT_STATES] = {
        [PT_AGENT_RUNNING] = PT_ROLE_WORKING,
        [PT_AGENT_WAITING] = PT_ROLE_WAITING,
        [PT_AGENT_SPINNING] = PT_ROLE_WAITING};
    enum pt_idleness_role role = is_followed(thread) ? roles[state_of(thread)] : PT_ROLE_NONE;

    if (role == PT_ROLE_WAITING && thread->sched == PT_READY)
        role = PT_ROLE_PREEMPTED_SPINNER;
    if (role == PT_ROLE_WAITING && thread->sched == PT_BLOCKED && thread->has_timeout &&
        !is_at_lock_or_barrier(thread))
        role = PT_ROLE_TIMED_WAIT;
    if (role != thread->role)
        pt_idleness_move(&thread->process->idleness, thread->role, role);
    thread->role = role;
}

/* Comes before every change to what state_of() depends on, and update_role() after it. */
static void sum_time(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    uint64_t length = thread->summed_until ? agent->machine.time - thread->summed_until : 0;

    thread->summed_until = agent->machine.time;
    if (!length || !is_followed(thread))
        return;
    thread->spent[state_of(thread)] += length;
    if (thread->sched == PT_BLOCKED) {
        uint64_t drain = length / (thread->needs_sibling ? STARVED_DRAIN_DIVISOR : DRAIN_DIVISOR);

        thread->recent_cpu -= MIN(thread->recent_cpu, drain);
        pt_sums_add(thread->off_cpu, thread->handle,
                    &(struct pt_agent_value){agent->off_cpu, thread->reported.context, 0,
                                             agent->machine.time, length, length});
    } else if (thread->sched == PT_ON_CPU) {
        thread->recent_cpu += length;
        thread->has_worked |= thread->recent_cpu >= LEAST_WORK;
    }
}

/* The sums are laid end to end. The present state goes last, since the host shows the latest. */
static void book_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    sum_time(agent, thread);

    enum pt_agent_thread_state present = state_of(thread);
    uint64_t end = agent->machine.time;
    for (int state = 0; state < PT_AGENT_STATES; state++)
        end -= thread->spent[state];
    for (int i = 1; i <= PT_AGENT_STATES; i++) {
        enum pt_agent_thread_state state = (present + i) % PT_AGENT_STATES;

        end += thread->spent[state];
        if (thread->spent[state] || state == present)
            agent->host->book_state(agent->host, thread->handle, state, end, thread->spent[state]);
        thread->spent[state] = 0;
    }
    pt_sums_flush(thread->off_cpu);
    thread->booked_at = agent->machine.time;
}

static void book_stall(struct pt_pthread *agent, struct pt_pthread_process *process)
{
    if (process->on_cpu || !process->threads.length ||
        agent->machine.time - process->quiet_since > LONGEST_WAKE_UP)
        pt_idleness_judge_stall(&process->idleness, true);
    pt_idleness_charge_stall(&process->idleness, process->handle, BOOKING_INTERVAL);
}

void pt_states_book(struct pt_pthread *agent)
{
    uint64_t now = agent->machine.time;
    uint64_t sleepers_interval = agent->thread_count * BOOKING_INTERVAL_PER_THREAD;

    if (now < agent->next_booking)
        return;
    agent->next_booking = now + BOOKING_INTERVAL;
    for (GList *item = agent->processes.head; item; item = item->next) {
        struct pt_pthread_process *process = item->data;

        for (GList *link = process->threads.head; link; link = link->next) {
            struct pt_pthread_thread *thread = link->data;

            if (is_followed(thread) && (thread->last_event_at > thread->booked_at ||
                                        now - thread->booked_at >= sleepers_interval))
                book_thread(agent, thread);
        }
        book_stall(agent, process);
    }
}

static void set_sched_state(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                            enum pt_sched_state state)
{
    struct pt_pthread_process *process = thread->process;

    if (thread->sched == PT_ON_CPU && state != PT_ON_CPU) {
        pt_idleness_judge_stall(&process->idleness, true);
        process->quiet_since = agent->machine.time;
    }
    process->on_cpu += (state == PT_ON_CPU) - (thread->sched == PT_ON_CPU);
    agent->unseen_count -= thread->sched == PT_UNSEEN;
    thread->sched = state;
    update_role(agent, thread);
}

/* No record tells of a wake-up. But if only a sibling could wake the thread, it has been ready at
 * least since the last of them left its CPU, and what looked like a stall was a busy machine. */
static void backdate_wake_up(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    struct pt_pthread_process *process = thread->process;

    if (process->on_cpu || !process->quiet_since)
        return;
    /* One that no poll has ever found blocked can hardly have been so for long. */
    if (thread->needs_sibling || !thread->polled)
        pt_idleness_judge_stall(&process->idleness, false);
    if (!thread->needs_sibling)
        return;

    uint64_t *blocked = &thread->spent[blocked_state(thread)];
    uint64_t ready = MIN(*blocked, agent->machine.time - process->quiet_since);
    *blocked -= ready;
    thread->spent[PT_AGENT_RUNNING] += ready;
}

static void end_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    struct pt_pthread_process *process = thread->process;

    if (is_followed(thread))
        book_thread(agent, thread);
    set_sched_state(agent, thread, PT_GONE);
    g_queue_unlink(&process->threads, &thread->link);
    agent->thread_count--;
    if (!process->threads.length)
        book_stall(agent, process);
}

void pt_states_move(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                    enum pt_sched_state state)
{
    if (thread->sched == PT_GONE)
        return;
    if (state == PT_GONE) {
        end_thread(agent, thread);
        return;
    }
    sum_time(agent, thread);
    /* A new thread has been ready since its birth. */
    if (thread->sched == PT_UNSEEN && state == PT_ON_CPU && !thread->process->on_cpu)
        pt_idleness_judge_stall(&thread->process->idleness, false);
    if (thread->sched == PT_BLOCKED && state != PT_BLOCKED) {
        backdate_wake_up(agent, thread);
        thread->seen_spinning = false;
        if (!thread->reported.lasting)
            thread->reported = (struct pt_wait){0};
    }
    thread->last_event_at = agent->machine.time;
    set_sched_state(agent, thread, state);
}

void pt_states_set_polled(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                          enum pt_wait_reason reason)
{
    /* The first reason that is found also explains the time that has not been summed yet. */
    if (thread->polled)
        sum_time(agent, thread);
    thread->polled = reason;
    update_role(agent, thread);
}

void pt_pthread_begin_wait(struct pt_pthread *agent, struct pt_agent_thread *thread,
                           const struct pt_wait *wait, uint64_t time)
{
    struct pt_pthread_thread *followed = thread->data;

    if (!followed)
        return;
    pt_idleness_advance(&agent->machine, time);
    sum_time(agent, followed);
    followed->reported = *wait;
    update_role(agent, followed);
}

void pt_pthread_end_wait(struct pt_pthread *agent, struct pt_agent_thread *thread, uint64_t time)
{
    pt_pthread_begin_wait(agent, thread, &(struct pt_wait){0}, time);
}

void pt_states_take_sample(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                           const struct pt_agent_sample *sample, bool spinning)
{
    /* A counter may overflow just after the record of a switch, in the scheduler. */
    if (sample->in_kernel && thread->sched != PT_ON_CPU && thread->sched != PT_UNSEEN)
        return;
    pt_states_move(agent, thread, PT_ON_CPU);
    thread->seen_spinning = spinning;
    update_role(agent, thread);
    if (thread->role == PT_ROLE_WORKING)
        pt_idleness_charge_sample(&thread->process->idleness, thread->handle, sample);
}

void pt_states_add_process(struct pt_pthread *agent, struct pt_agent_process *handle)
{
    struct pt_pthread_process *process = g_new0(struct pt_pthread_process, 1);

    process->handle = handle;
    process->idleness.machine = &agent->machine;
    process->link.data = handle->data = process;
    g_queue_push_tail_link(&agent->processes, &process->link);
    pt_idleness_set_cpus(&process->idleness, 1);
}

void pt_states_remove_process(struct pt_pthread *agent, struct pt_pthread_process *process)
{
    g_queue_unlink(&agent->processes, &process->link);
    g_free(process);
}

void pt_states_add_thread(struct pt_pthread *agent, struct pt_agent_thread *handle)
{
    struct pt_pthread_thread *thread = g_new0(struct pt_pthread_thread, 1);

    thread->handle = handle;
    thread->process = handle->process->data;
    thread->off_cpu = pt_sums_create(agent->host);
    thread->link.data = handle->data = thread;
    g_queue_push_tail_link(&thread->process->threads, &thread->link);
    agent->thread_count++;
    agent->unseen_count++;
}

void pt_states_remove_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    pt_states_move(agent, thread, PT_GONE);
    pt_sums_destroy(thread->off_cpu);
    g_free(thread);
}

void pt_states_exec(struct pt_pthread *agent, struct pt_pthread_process *process)
{
    for (GList *link = process->threads.head, *next; link; link = next) {
        struct pt_pthread_thread *thread = link->data;

        next = link->next;
        if (thread->handle->tid == process->handle->pid)
            pt_pthread_end_wait(agent, thread->handle, 0);
        else
            end_thread(agent, thread);
    }
    process->has_libc = process->has_libomp = process->hides_calls = false;
}
