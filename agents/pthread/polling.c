#include "agents/pthread/polling.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/pthread/call_reason.h"
#include "agents/pthread/futex/wait_reason.h"
#include "agents/pthread/sync_libraries.h"
#include "agents/pthread/wait_causes.h"
#include "src/base/clock.h"
#include "src/os/cpus.h"
#include "src/os/procfs.h"

#define ROUND_INTERVAL (40 * PT_MILLISECOND)
#define PAUSE_PER_BUSY_THREAD (4 * PT_MILLISECOND) /* keeps to about 250 polls a second */
#define MOST_POLLS_ON_BLOCKING 128                 /* in a round */
#define LONGEST_SILENCE (200 * PT_MILLISECOND)     /* of a thread that is believed to run */
#define RECOUNT_INTERVAL PT_SECOND

/* Leaves "" and errno if it cannot be read. */
static bool read_task_file(const struct pt_pthread_thread *thread, const char *name, char *text,
                           size_t size)
{
    return pt_procfs_read(thread->handle->process->pid, thread->handle->tid, name, text, size) >= 0;
}

/* An exiting thread's files belong to root, as do those of a program that is not dumpable. */
static bool is_exiting(const struct pt_pthread_thread *thread)
{
    char sizes[128];

    return !read_task_file(thread, "statm", sizes, sizeof(sizes)) || sizes[0] == '0';
}

static bool read_call(struct pt_pthread *agent, const struct pt_pthread_thread *thread,
                      struct pt_blocked_call *call)
{
    char text[256];

    if (thread->process->hides_calls)
        return false;
    if (read_task_file(thread, "syscall", text, sizeof(text)))
        return pt_blocked_call_parse(text, call);
    if (errno == EPERM) {
        thread->process->hides_calls = true;
    } else if (errno == EACCES && !is_exiting(thread)) {
        thread->process->hides_calls = true;
        agent->host->note(agent->host, false,
                          "every wait is unclassified in a program that is not dumpable, and "
                          "causes no idleness",
                          "run as root, or launch with --agent pthread");
    }
    return false;
}

static bool is_at_held_mutex(struct pt_agent_host *host, const struct pt_pthread_process *process,
                             const struct pt_blocked_call *call)
{
    uint64_t address = pt_blocked_call_owner_address(call);
    uint32_t owner;

    if (!address || !host->read_memory(host, process->handle, address, &owner, sizeof(owner)))
        return false;
    for (const GList *link = process->threads.head; link; link = link->next) {
        if (((const struct pt_pthread_thread *)link->data)->handle->tid == owner)
            return true;
    }
    return false;
}

/* Only its link is read, since a look at the file itself could hang with its server. */
static enum pt_wait_reason reason_for_descriptor(struct pt_agent_host *host,
                                                 const struct pt_agent_thread *thread,
                                                 const struct pt_blocked_call *call)
{
    int descriptor = (int)call->arguments[0];
    char path[64], link[16] = "";

    if (!pt_call_takes_descriptor(call->number) &&
        !(pt_call_takes_poll_list(call->number) && (uint32_t)call->arguments[1] == 1 &&
          host->read_memory(host, thread->process, call->arguments[0], &descriptor,
                            sizeof(descriptor))))
        return PT_WAIT_UNKNOWN;
    g_snprintf(path, sizeof(path), "/proc/%u/task/%u/fd/%d", thread->process->pid, thread->tid,
               descriptor);
    return readlink(path, link, sizeof(link) - 1) > 0 ? pt_descriptor_reason_of_link(link)
                                                      : PT_WAIT_UNKNOWN;
}

static enum pt_wait_reason reason_for_call(struct pt_pthread *agent,
                                           const struct pt_pthread_thread *thread,
                                           const struct pt_blocked_call *call)
{
    const struct pt_pthread_process *process = thread->process;

    if (call->number != SYS_futex)
        return pt_call_reason(call->number,
                              reason_for_descriptor(agent->host, thread->handle, call))
                   ?: PT_WAIT_OTHER;
    if (pt_sync_libraries_at_barrier(agent->libraries, process, call))
        return PT_WAIT_BARRIER;
    if (is_at_held_mutex(agent->host, process, call))
        return PT_WAIT_LOCK;
    return pt_blocked_call_is_join(call, process->handle->pid) ? PT_WAIT_JOIN : PT_WAIT_FUTEX;
}

static enum pt_wait_reason reason_for_futex(struct pt_pthread *agent,
                                            const struct pt_pthread_thread *thread,
                                            struct pt_blocked_call *call)
{
    if (read_call(agent, thread, call))
        return reason_for_call(agent, thread, call);
    if (!thread->process->hides_calls)
        return PT_WAIT_UNKNOWN; /* it has woken meanwhile */
    agent->host->note(agent->host, false,
                      "joins and barriers look like any other wait, without the right to trace",
                      "launch the program from prof-top, or run as root");
    return PT_WAIT_FUTEX;
}

/* PT_WAIT_UNKNOWN unless it is blocked now. Fills in @call where that was needed. */
static enum pt_wait_reason find_reason(struct pt_pthread *agent,
                                       const struct pt_pthread_thread *thread,
                                       struct pt_blocked_call *call)
{
    char place[128];

    if (!read_task_file(thread, "wchan", place, sizeof(place)))
        return PT_WAIT_UNKNOWN;
    /* That is what a running thread gives, and on some kernels every thread. */
    if (!*place || g_str_equal(place, "0"))
        return read_call(agent, thread, call) ? reason_for_call(agent, thread, call)
                                              : PT_WAIT_UNKNOWN;

    enum pt_wait_reason reason = pt_wchan_reason(place);
    if (reason == PT_WAIT_FUTEX)
        return reason_for_futex(agent, thread, call);

    bool is_vague = reason == PT_WAIT_OTHER || reason == PT_WAIT_IO || reason == PT_WAIT_POLL;
    enum pt_wait_reason by_call = is_vague && read_call(agent, thread, call)
                                      ? reason_for_call(agent, thread, call)
                                      : PT_WAIT_OTHER;
    return by_call == PT_WAIT_OTHER ? reason : by_call;
}

static struct pt_polled_cause find_cause(struct pt_pthread *agent,
                                         const struct pt_pthread_thread *thread,
                                         const struct pt_blocked_call *call,
                                         enum pt_wait_reason reason)
{
    struct pt_polled_cause cause = {reason, .began = thread->polled_at,
                                    .unwound_for = agent->machine.time};

    if (!agent->traces_blocks && !thread->reported.context && !thread->process->hides_calls)
        cause.context = agent->host->blocked_context(agent->host, thread->handle);
    cause.ended = pt_now();
    if (reason == PT_WAIT_FUTEX && cause.context) {
        struct pt_futex_call futex = pt_blocked_call_futex(call);
        struct pt_futex_reason judged =
            pt_futex_reason_of(agent->judge, thread->handle->process, &futex, cause.context);

        cause.reason = judged.guessed || !judged.wait ? reason : judged.wait;
    }
    return cause;
}

static void poll_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    struct pt_blocked_call call = {.number = -1};

    pt_causes_catch_up(agent, thread);
    thread->polled_at = pt_now();

    enum pt_wait_reason reason = find_reason(agent, thread, &call);
    thread->found_blocked = reason != PT_WAIT_UNKNOWN;
    thread->poll_pending = true;
    if (!thread->found_blocked)
        return;
    thread->polled_cause = find_cause(agent, thread, &call, reason);
    thread->needs_sibling = pt_blocked_call_needs_sibling(&call);
    thread->has_timeout = pt_blocked_call_has_timeout(&call);
    pt_states_set_polled(agent, thread, reason);
}

static bool may_poll(const struct pt_pthread *agent, const struct pt_pthread_thread *thread)
{
    return agent->machine.time >= thread->polled_at + agent->poll_pause;
}

void pt_polling_ask(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    if (thread->sched == PT_GONE || !may_poll(agent, thread) ||
        agent->round_polls >= MOST_POLLS_ON_BLOCKING)
        return;
    agent->round_polls++;
    poll_thread(agent, thread);
}

/* Once the events have passed a poll with no word of the thread, the poll is believed.
 * There may be no record of a wake-up, and others may have been lost. */
static void apply_poll(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    if (!thread->poll_pending || agent->machine.time < thread->polled_at)
        return;
    thread->poll_pending = false;
    if (thread->last_event_at >= thread->polled_at ||
        (!thread->found_blocked && thread->process->hides_calls))
        return;

    /* Samples come for as long as a thread runs, so they date a block better than a poll does. */
    uint64_t since = thread->found_blocked && agent->lacks_switches
                         ? MAX(thread->last_event_at, thread->found_ready_at)
                         : thread->polled_at;
    if (!thread->found_blocked)
        thread->found_ready_at = thread->polled_at;
    if (thread->found_blocked != (thread->sched == PT_BLOCKED))
        pt_states_move(agent, thread, thread->found_blocked ? PT_BLOCKED : PT_READY);
    agent->host->correct_state(agent->host, thread->handle,
                               thread->found_blocked ? PT_AGENT_UNCLASSIFIED : PT_AGENT_RUNNABLE,
                               since);
}

static bool is_in_doubt(const struct pt_pthread *agent, const struct pt_pthread_thread *thread)
{
    if (agent->lacks_switches)
        return true;
    if (thread->sched == PT_BLOCKED)
        return thread->polled_at <= thread->last_event_at;
    return agent->machine.time > MAX(thread->last_event_at, thread->polled_at) + LONGEST_SILENCE;
}

static void visit(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    /* A stack is kept only if the events show that the thread stood still while it was read. */
    if (agent->machine.time >= thread->polled_cause.ended)
        pt_causes_catch_up(agent, thread);
    apply_poll(agent, thread);
    if (thread->sched == PT_UNSEEN) {
        poll_thread(agent, thread);
        pt_states_move(agent, thread, thread->found_blocked ? PT_BLOCKED : PT_READY);
    } else if (is_in_doubt(agent, thread) && may_poll(agent, thread)) {
        poll_thread(agent, thread);
    }
}

static void count_cpus(struct pt_pthread *agent, struct pt_pthread_process *process)
{
    g_autoptr(GArray) tids = g_array_new(false, false, sizeof(uint32_t));

    for (GList *link = process->threads.head; link; link = link->next)
        g_array_append_val(tids, ((struct pt_pthread_thread *)link->data)->handle->tid);

    double cpus = pt_cpus_usable(&process->handle->pid, 1, tids);
    if (cpus > 0)
        pt_idleness_set_cpus(&process->idleness, cpus);
    process->cpus_due = agent->machine.time + RECOUNT_INTERVAL;
}

void pt_polling_recount(struct pt_pthread *agent, struct pt_pthread_process *process)
{
    if (process->threads.length == 2 && !process->cpus_due)
        count_cpus(agent, process);
    if (process->cpus_due)
        process->cpus_due = MIN(process->cpus_due, agent->machine.time + ROUND_INTERVAL);
}

static void note_cpus(struct pt_pthread *agent, double cpus)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (cpus > 0 && cpus != agent->noted_cpus) {
        agent->noted_cpus = cpus;
        agent->host->set_fact(agent->host, "usable-cpus",
                              g_ascii_formatd(text, sizeof(text), "%g", cpus));
    }
}

/* A lone thread can leave only one core idle, so its CPUs matter only for the fact. */
static bool needs_count(const struct pt_pthread *agent, const struct pt_pthread_process *process)
{
    return (process->threads.length > 1 || &process->link == agent->processes.head) &&
           agent->machine.time >= process->cpus_due;
}

void pt_polling_round(struct pt_pthread *agent)
{
    uint64_t busy = 0, previous = agent->next_round - MIN(agent->next_round, ROUND_INTERVAL);
    double most_cpus = 0;

    if (!agent->machine.time || (agent->machine.time < agent->next_round && !agent->unseen_count))
        return;
    for (GList *item = agent->processes.head; item; item = item->next) {
        struct pt_pthread_process *process = item->data;

        if (needs_count(agent, process))
            count_cpus(agent, process);
        if (process->cpus_due)
            most_cpus = MAX(most_cpus, process->idleness.cpus);
        for (GList *link = process->threads.head; link; link = link->next) {
            struct pt_pthread_thread *thread = link->data;

            busy += thread->last_event_at > previous || agent->lacks_switches;
            visit(agent, thread);
        }
    }
    note_cpus(agent, most_cpus);
    agent->next_round = agent->machine.time + ROUND_INTERVAL;
    agent->poll_pause = busy * PAUSE_PER_BUSY_THREAD;
    agent->round_polls = 0;
}

void pt_polling_doubt_all(struct pt_pthread *agent)
{
    for (GList *item = agent->processes.head; item; item = item->next) {
        const struct pt_pthread_process *process = item->data;

        for (GList *link = process->threads.head; link; link = link->next) {
            struct pt_pthread_thread *thread = link->data;

            if (!thread->poll_pending)
                thread->polled_at = MIN(thread->polled_at, thread->last_event_at);
        }
    }
}
