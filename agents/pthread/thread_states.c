#include "agents/pthread/thread_states.h"

#include "src/base/clock.h"

/* A thread is parked until its effort first reaches this. A timer thread never gets there, since
 * its effort drains by a fiftieth of the time for which it is blocked. One that only its siblings
 * wake is no timer, and may be starved by them, so its effort drains more slowly. */
#define LEAST_EFFORT (3 * PT_MILLISECOND)
#define DRAIN_DIVISOR 50
#define STARVED_DRAIN_DIVISOR 500

#define BOOKING_INTERVAL (200 * PT_MILLISECOND)
/* Threads that only sleep are booked more rarely the more there are, to keep recordings small. */
#define BOOKING_INTERVAL_PER_THREAD (4 * PT_MILLISECOND)
#define MOST_STACKS 32
#define LONGEST_WAKE_UP (500 * PT_MILLISECOND)

struct stack_sum {
    pt_agent_context_id context;
    uint64_t time;
};

static enum pt_wait_reason reason_of(const struct pt_pthread_thread *thread)
{
    return thread->told.reason ?: thread->polled;
}

/* No thread is parked or takes a nap at a lock or a barrier. To a level, an OpenMP barrier may be
 * just another futex or condition. */
static bool is_held_up(const struct pt_pthread_thread *thread)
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
        return thread->has_worked || is_held_up(thread) ? PT_AGENT_WAITING : PT_AGENT_SLEEPING;
    }
}

static enum pt_agent_thread_state state_of(const struct pt_pthread_thread *thread)
{
    if (thread->sched == PT_BLOCKED)
        return blocked_state(thread);
    if (!thread->seen_spinning && !thread->told.spinning)
        return PT_AGENT_RUNNING;
    return thread->sched == PT_ON_CPU ? PT_AGENT_SPINNING : PT_AGENT_WAITING;
}

static bool is_followed(const struct pt_pthread_thread *thread)
{
    return thread->sched != PT_UNSEEN && thread->sched != PT_GONE;
}

static void update_role(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    static const enum pt_idleness_role roles[PT_AGENT_STATES] = {
        [PT_AGENT_RUNNING] = PT_ROLE_WORKING,
        [PT_AGENT_WAITING] = PT_ROLE_WAITING,
        [PT_AGENT_SPINNING] = PT_ROLE_WAITING};
    enum pt_idleness_role role = is_followed(thread) ? roles[state_of(thread)] : PT_ROLE_NONE;

    if (role == PT_ROLE_WAITING && thread->sched == PT_READY)
        role = PT_ROLE_PREEMPTED_SPINNER;
    if (role == PT_ROLE_WAITING && thread->sched == PT_BLOCKED && thread->has_timeout &&
        !is_held_up(thread))
        role = PT_ROLE_TIMED_WAIT;
    if (role != thread->role)
        pt_idleness_move(&core->cores, &thread->process->crew, thread->role, role);
    thread->role = role;
}

static void emit_off_cpu(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    for (guint i = 0; thread->off_cpu && i < thread->off_cpu->len; i++) {
        const struct stack_sum *sum = &g_array_index(thread->off_cpu, struct stack_sum, i);

        core->host->emit(core->host, thread->shown,
                         &(struct pt_agent_value){.metric = core->off_cpu,
                                                  .context = sum->context,
                                                  .time = core->cores.time,
                                                  .length = sum->time,
                                                  .value = sum->time});
    }
    if (thread->off_cpu)
        g_array_set_size(thread->off_cpu, 0);
}

static void add_off_cpu(struct pt_pthread *core, struct pt_pthread_thread *thread, uint64_t time)
{
    if (!thread->off_cpu)
        thread->off_cpu = g_array_new(false, false, sizeof(struct stack_sum));
    for (guint i = 0; i < thread->off_cpu->len; i++) {
        struct stack_sum *sum = &g_array_index(thread->off_cpu, struct stack_sum, i);

        if (sum->context == thread->told.context) {
            sum->time += time;
            return;
        }
    }
    if (thread->off_cpu->len == MOST_STACKS)
        emit_off_cpu(core, thread);
    g_array_append_vals(thread->off_cpu, &(struct stack_sum){thread->told.context, time}, 1);
}

/* Comes before every change to what state_of() depends on, and update_role() after it. */
static void settle(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    uint64_t length = thread->settled_at ? core->cores.time - thread->settled_at : 0;

    thread->settled_at = core->cores.time;
    if (!length || !is_followed(thread))
        return;
    thread->spent[state_of(thread)] += length;
    if (thread->sched == PT_BLOCKED) {
        uint64_t drain = length / (thread->needs_sibling ? STARVED_DRAIN_DIVISOR : DRAIN_DIVISOR);

        thread->effort -= MIN(thread->effort, drain);
        add_off_cpu(core, thread, length);
    } else if (thread->sched == PT_ON_CPU) {
        thread->effort += length;
        thread->has_worked |= thread->effort >= LEAST_EFFORT;
    }
}

/* The sums are laid end to end. The present state goes last, since the host shows the latest. */
static void book_thread(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    settle(core, thread);

    enum pt_agent_thread_state present = state_of(thread);
    uint64_t end = core->cores.time;
    for (int state = 0; state < PT_AGENT_STATES; state++)
        end -= thread->spent[state];
    for (int i = 1; i <= PT_AGENT_STATES; i++) {
        enum pt_agent_thread_state state = (present + i) % PT_AGENT_STATES;

        end += thread->spent[state];
        if (thread->spent[state] || state == present)
            core->host->book_state(core->host, thread->shown, state, end, thread->spent[state]);
        thread->spent[state] = 0;
    }
    emit_off_cpu(core, thread);
    thread->booked_at = core->cores.time;
}

static void book_stall(struct pt_pthread *core, struct pt_pthread_process *process)
{
    struct pt_agent_host *host = core->host;

    if (process->on_cpu || !process->threads.length ||
        core->cores.time - process->quiet_since > LONGEST_WAKE_UP)
        pt_idleness_judge_stall(&core->cores, &process->crew, true);

    uint64_t stalled = pt_idleness_take_stalled(&process->crew);
    if (!stalled)
        return;

    pt_agent_frame_id frame =
        host->intern_frame(host, &(struct pt_agent_frame){.name = "[nothing running]"});
    host->emit(host, host->find_thread(host, process->shown, 0),
               &(struct pt_agent_value){.metric = core->idleness,
                                        .context = host->extend_context(host, 0, frame),
                                        .time = core->cores.time,
                                        .length = MIN(stalled, BOOKING_INTERVAL),
                                        .value = stalled});
}

void pt_states_book(struct pt_pthread *core)
{
    uint64_t now = core->cores.time;
    uint64_t sleepers_interval = core->thread_count * BOOKING_INTERVAL_PER_THREAD;

    if (now < core->next_booking)
        return;
    core->next_booking = now + BOOKING_INTERVAL;
    for (GList *item = core->processes.head; item; item = item->next) {
        struct pt_pthread_process *process = item->data;

        for (GList *link = process->threads.head; link; link = link->next) {
            struct pt_pthread_thread *thread = link->data;

            if (is_followed(thread) && (thread->heard_at > thread->booked_at ||
                                        now - thread->booked_at >= sleepers_interval))
                book_thread(core, thread);
        }
        book_stall(core, process);
    }
}

static void set_sched_state(struct pt_pthread *core, struct pt_pthread_thread *thread,
                            enum pt_sched_state state)
{
    struct pt_pthread_process *process = thread->process;

    if (thread->sched == PT_ON_CPU && state != PT_ON_CPU) {
        pt_idleness_judge_stall(&core->cores, &process->crew, true);
        process->quiet_since = core->cores.time;
    }
    process->on_cpu += (state == PT_ON_CPU) - (thread->sched == PT_ON_CPU);
    core->unseen_count -= thread->sched == PT_UNSEEN;
    thread->sched = state;
    update_role(core, thread);
}

/* No record tells of a wake-up. But if only a sibling could wake the thread, it has been ready at
 * least since the last of them left its CPU, and what looked like a stall was a busy machine. */
static void backdate_wake_up(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    struct pt_pthread_process *process = thread->process;

    if (process->on_cpu || !process->quiet_since)
        return;
    /* One that no poll has ever found blocked can hardly have been so for long. */
    if (thread->needs_sibling || !thread->polled)
        pt_idleness_judge_stall(&core->cores, &process->crew, false);
    if (!thread->needs_sibling)
        return;

    uint64_t *blocked = &thread->spent[blocked_state(thread)];
    uint64_t ready = MIN(*blocked, core->cores.time - process->quiet_since);
    *blocked -= ready;
    thread->spent[PT_AGENT_RUNNING] += ready;
}

static void retire(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    struct pt_pthread_process *process = thread->process;

    if (is_followed(thread))
        book_thread(core, thread);
    set_sched_state(core, thread, PT_GONE);
    g_queue_unlink(&process->threads, &thread->link);
    core->thread_count--;
    if (!process->threads.length)
        book_stall(core, process);
}

void pt_states_move(struct pt_pthread *core, struct pt_pthread_thread *thread,
                    enum pt_sched_state state)
{
    if (thread->sched == PT_GONE)
        return;
    if (state == PT_GONE) {
        retire(core, thread);
        return;
    }
    settle(core, thread);
    /* A new thread has been ready since its birth. */
    if (thread->sched == PT_UNSEEN && state == PT_ON_CPU && !thread->process->on_cpu)
        pt_idleness_judge_stall(&core->cores, &thread->process->crew, false);
    if (thread->sched == PT_BLOCKED && state != PT_BLOCKED) {
        backdate_wake_up(core, thread);
        thread->seen_spinning = false;
        if (!thread->told.lasting)
            thread->told = (struct pt_wait){0};
    }
    thread->heard_at = core->cores.time;
    set_sched_state(core, thread, state);
}

void pt_states_set_polled(struct pt_pthread *core, struct pt_pthread_thread *thread,
                          enum pt_wait_reason reason)
{
    /* The first reason that is found also explains the time that has not been summed yet. */
    if (thread->polled)
        settle(core, thread);
    thread->polled = reason;
    update_role(core, thread);
}

void pt_pthread_begin_wait(struct pt_pthread *core, struct pt_agent_thread *thread,
                           const struct pt_wait *wait, uint64_t time)
{
    struct pt_pthread_thread *followed = thread->data;

    if (!followed)
        return;
    pt_idleness_advance(&core->cores, time);
    settle(core, followed);
    followed->told = *wait;
    update_role(core, followed);
}

void pt_pthread_end_wait(struct pt_pthread *core, struct pt_agent_thread *thread, uint64_t time)
{
    pt_pthread_begin_wait(core, thread, &(struct pt_wait){0}, time);
}

void pt_states_take_sample(struct pt_pthread *core, struct pt_pthread_thread *thread,
                           const struct pt_agent_sample *sample, bool spinning)
{
    /* A counter may overflow just after the record of a switch, in the scheduler. */
    if (sample->in_kernel && thread->sched != PT_ON_CPU && thread->sched != PT_UNSEEN)
        return;
    pt_states_move(core, thread, PT_ON_CPU);
    thread->seen_spinning = spinning;
    update_role(core, thread);

    double share = pt_idleness_share(&core->cores, &thread->process->crew);
    uint64_t idleness = (uint64_t)(share * (double)sample->run_time);
    if (idleness && thread->role == PT_ROLE_WORKING)
        core->host->emit(core->host, thread->shown,
                         &(struct pt_agent_value){.metric = core->idleness,
                                                  .context = sample->context,
                                                  .time = sample->time,
                                                  .value = idleness});
}

void pt_states_add_process(struct pt_pthread *core, struct pt_agent_process *shown)
{
    struct pt_pthread_process *process = g_new0(struct pt_pthread_process, 1);

    process->shown = shown;
    process->link.data = shown->data = process;
    g_queue_push_tail_link(&core->processes, &process->link);
    pt_idleness_set_cpus(&core->cores, &process->crew, 1);
}

void pt_states_remove_process(struct pt_pthread *core, struct pt_pthread_process *process)
{
    g_queue_unlink(&core->processes, &process->link);
    g_free(process);
}

void pt_states_add_thread(struct pt_pthread *core, struct pt_agent_thread *shown)
{
    struct pt_pthread_thread *thread = g_new0(struct pt_pthread_thread, 1);

    thread->shown = shown;
    thread->process = shown->process->data;
    thread->link.data = shown->data = thread;
    g_queue_push_tail_link(&thread->process->threads, &thread->link);
    core->thread_count++;
    core->unseen_count++;
}

void pt_states_remove_thread(struct pt_pthread *core, struct pt_pthread_thread *thread)
{
    pt_states_move(core, thread, PT_GONE);
    if (thread->off_cpu)
        g_array_unref(thread->off_cpu);
    g_free(thread);
}

void pt_states_exec(struct pt_pthread *core, struct pt_pthread_process *process)
{
    for (GList *link = process->threads.head, *next; link; link = next) {
        struct pt_pthread_thread *thread = link->data;

        next = link->next;
        if (thread->shown->tid == process->shown->pid)
            pt_pthread_end_wait(core, thread->shown, 0);
        else
            retire(core, thread);
    }
    process->has_libc = process->has_libomp = process->hides_calls = false;
}
