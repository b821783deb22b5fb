#include "agents/pthread/thread_states.h"

#include "agents/pthread/wait_causes.h"
#include "src/base/clock.h"

/* A thread counts as parked until its recent CPU time first reaches this. A timer thread never gets
 * there, since that drains by a fiftieth of the time for which it is blocked. One that only its
 * siblings wake is no timer, and may be starved by them, so there it drains more slowly. */
#define LEAST_WORK (3 * PT_MILLISECOND)
#define DRAIN_DIVISOR 50
#define STARVED_DRAIN_DIVISOR 500

#define BOOKING_INTERVAL (200 * PT_MILLISECOND)
#define LONGEST_WAKE_UP (500 * PT_MILLISECOND)

void **pt_pthread_thread_slot(const struct pt_agent_thread *thread, enum pt_level_slot slot)
{
    return &((struct pt_pthread_thread *)thread->data)->slots[slot];
}

void **pt_pthread_process_slot(const struct pt_agent_process *process, enum pt_level_slot slot)
{
    return &((struct pt_pthread_process *)process->data)->slots[slot];
}

void *pt_pthread_level_thread(const struct pt_agent_thread *thread, enum pt_level_slot slot)
{
    return thread->tid ? *pt_pthread_thread_slot(thread, slot) : NULL;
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

static bool is_followed(const struct pt_pthread_thread *thread)
{
    return thread->sched != PT_UNSEEN && thread->sched != PT_GONE;
}

static bool spins(const struct pt_pthread_thread *thread)
{
    return thread->seen_spinning || thread->reported.spinning;
}

static enum pt_idleness_role role_of(const struct pt_pthread_thread *thread)
{
    if (!is_followed(thread))
        return PT_ROLE_NONE;
    if (thread->sched != PT_BLOCKED)
        return !spins(thread)               ? PT_ROLE_WORKING
               : thread->sched == PT_ON_CPU ? PT_ROLE_WAITING
                                            : PT_ROLE_PREEMPTED_SPINNER;
    if (reason_of(thread) < PT_WAIT_FUTEX)
        return PT_ROLE_NONE;
    if (is_at_lock_or_barrier(thread))
        return PT_ROLE_WAITING;
    /* In Go it is goroutines that wait. A thread sleeps because none needs it. */
    if (thread->process->has_go && reason_of(thread) == PT_WAIT_FUTEX)
        return PT_ROLE_NONE;
    return !thread->has_worked   ? PT_ROLE_NONE
           : thread->has_timeout ? PT_ROLE_TIMED_WAIT
                                 : PT_ROLE_WAITING;
}

static void update_role(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    enum pt_idleness_role role = role_of(thread);

    if (role != thread->role)
        pt_idleness_move(&thread->process->idleness, thread->role, role);
    thread->role = role;
    if (spins(thread) != thread->told_spinning)
        agent->host->correct_state(agent->host, thread->handle,
                                   spins(thread) ? PT_AGENT_SPINNING : PT_AGENT_RUNNING,
                                   agent->machine.time);
    thread->told_spinning = spins(thread);
}

/* Comes before every change of state. */
static void sum_time(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    uint64_t length = thread->summed_until ? agent->machine.time - thread->summed_until : 0;

    thread->summed_until = agent->machine.time;
    if (thread->sched == PT_BLOCKED) {
        uint64_t drain = length / (thread->needs_sibling ? STARVED_DRAIN_DIVISOR : DRAIN_DIVISOR);

        thread->recent_cpu -= MIN(thread->recent_cpu, drain);
    } else if (thread->sched == PT_ON_CPU) {
        thread->recent_cpu += length;
        thread->has_worked |= thread->recent_cpu >= LEAST_WORK;
    }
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
    if (agent->machine.time < agent->next_booking)
        return;
    agent->next_booking = agent->machine.time + BOOKING_INTERVAL;
    for (GList *item = agent->processes.head; item; item = item->next)
        book_stall(agent, item->data);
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

/* Where no record tells of wake-ups: if only a sibling could wake the thread, it has been ready at
 * least since the last of them left its CPU, and what looked like a stall was a busy machine. */
static void backdate_wake_up(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    struct pt_pthread_process *process = thread->process;

    /* One that no poll has ever found blocked can hardly have been so for long. */
    if (!agent->sees_wake_ups && !process->on_cpu && process->quiet_since &&
        (thread->needs_sibling || !thread->polled))
        pt_idleness_judge_stall(&process->idleness, false);
}

static void end_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    struct pt_pthread_process *process = thread->process;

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
    pt_causes_catch_up(agent, thread);
    /* A new thread has been ready since its birth. */
    if (thread->sched == PT_UNSEEN && state == PT_ON_CPU && !thread->process->on_cpu)
        pt_idleness_judge_stall(&thread->process->idleness, false);
    if (thread->sched == PT_BLOCKED && state != PT_BLOCKED) {
        backdate_wake_up(agent, thread);
        pt_causes_end_block(agent, thread);
        thread->seen_spinning = false;
        if (!thread->reported.lasting)
            thread->reported = (struct pt_wait){0};
    }
    if (thread->sched != PT_BLOCKED && state == PT_BLOCKED)
        pt_causes_begin_block(agent, thread);
    thread->last_event_at = agent->machine.time;
    set_sched_state(agent, thread, state);
}

void pt_states_wake(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    agent->sees_wake_ups = true;
    if (thread->sched == PT_BLOCKED || thread->sched == PT_UNSEEN)
        pt_states_move(agent, thread, PT_READY);
}

void pt_states_set_polled(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                          enum pt_wait_reason reason)
{
    thread->polled = reason;
    update_role(agent, thread);
}

void pt_pthread_begin_wait(struct pt_pthread *agent, struct pt_agent_thread *thread,
                           const struct pt_wait *wait, uint64_t time)
{
    struct pt_pthread_thread *followed = thread->data;

    if (!followed ||
        (followed->reported.lasting && !wait->lasting && (wait->reason || wait->context)))
        return;
    pt_idleness_advance(&agent->machine, time);
    followed->reported = *wait;
    pt_causes_tell(agent, followed);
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
    thread->link.data = handle->data = thread;
    g_queue_push_tail_link(&thread->process->threads, &thread->link);
    agent->thread_count++;
    agent->unseen_count++;
}

void pt_states_remove_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    pt_states_move(agent, thread, PT_GONE);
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
    process->has_libc = process->has_libomp = process->has_go = process->hides_calls = false;
}
