#include "agents/pthread/wait_causes.h"

#include "src/base/clock.h"

/* A block stands for others if it is no longer than this, and they are not much shorter. */
#define LONGEST_STAND_IN (250 * PT_MILLISECOND)
#define MOST_TIMES_SHORTER 8
#define STAND_IN_LIFETIME (2 * PT_SECOND)

static bool is_reported(const struct pt_pthread_thread *thread)
{
    return thread->reported.reason || thread->reported.context;
}

/* A stop leaves the interrupted call in the registers, and a descriptor is not always known. */
static bool knows_better(enum pt_wait_reason polled, enum pt_wait_reason reported)
{
    bool has_kind = polled == PT_WAIT_PIPE || polled == PT_WAIT_SOCKET || polled == PT_WAIT_FILE;

    return polled == PT_WAIT_STOPPED ||
           (has_kind && (reported == PT_WAIT_POLL || reported == PT_WAIT_IO));
}

void pt_causes_tell(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    static const enum pt_agent_thread_state states[] = {[PT_WAIT_UNKNOWN] = PT_AGENT_UNCLASSIFIED,
                                                        [PT_WAIT_OTHER] = PT_AGENT_UNCLASSIFIED,
                                                        [PT_WAIT_SLEEP] = PT_AGENT_SLEEPING,
                                                        [PT_WAIT_STOPPED] = PT_AGENT_STOPPED,
                                                        [PT_WAIT_IO] = PT_AGENT_IN_IO,
                                                        [PT_WAIT_PIPE] = PT_AGENT_ON_PIPE,
                                                        [PT_WAIT_SOCKET] = PT_AGENT_ON_SOCKET,
                                                        [PT_WAIT_FILE] = PT_AGENT_ON_FILE,
                                                        [PT_WAIT_POLL] = PT_AGENT_ON_POLL,
                                                        [PT_WAIT_JOIN] = PT_AGENT_ON_CHILD,
                                                        [PT_WAIT_FUTEX] = PT_AGENT_WAITING,
                                                        [PT_WAIT_LOCK] = PT_AGENT_ON_LOCK,
                                                        [PT_WAIT_CONDITION] = PT_AGENT_ON_CONDITION,
                                                        [PT_WAIT_SEMAPHORE] = PT_AGENT_ON_CONDITION,
                                                        [PT_WAIT_BARRIER] = PT_AGENT_ON_CONDITION};
    struct pt_wait wait = thread->reported;

    if (thread->seen_use == PT_CAUSE_OWN ||
        (thread->seen_use == PT_CAUSE_BORROWED && !is_reported(thread))) {
        if (!wait.reason || knows_better(thread->seen_cause.reason, wait.reason))
            wait.reason = thread->seen_cause.reason;
        wait.context = wait.context ?: thread->seen_cause.context;
    }
    agent->host->explain_wait(
        agent->host, thread->handle,
        &(struct pt_agent_wait){.state = states[wait.reason], .context = wait.context});
}

void pt_causes_catch_up(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    const struct pt_polled_cause *polled = &thread->polled_cause;

    if (!polled->reason || agent->machine.time < polled->began)
        return;

    bool is_own = thread->sched == PT_BLOCKED && thread->blocked_at < polled->began;
    thread->seen_cause = *polled;
    thread->seen_length = 0;
    if (!is_own || agent->machine.time < polled->ended)
        thread->seen_cause.context = 0; /* it may have run while its stack was read */
    if (thread->seen_cause.context && thread->process->mapped_at > polled->unwound_for) {
        thread->seen_cause.context = 0;
        thread->polled_at = thread->last_event_at; /* so that it is polled again */
    }
    thread->polled_cause.reason = PT_WAIT_UNKNOWN;
    if (is_own) {
        thread->seen_use = PT_CAUSE_OWN;
        pt_causes_tell(agent, thread);
    }
}

void pt_causes_begin_block(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    thread->blocked_at = agent->machine.time;
    if (thread->seen_cause.reason &&
        agent->machine.time < thread->seen_cause.began + STAND_IN_LIFETIME)
        thread->seen_use = PT_CAUSE_BORROWED;
    if (thread->seen_use || is_reported(thread))
        pt_causes_tell(agent, thread);
}

void pt_causes_end_block(struct pt_pthread *agent, struct pt_pthread_thread *thread)
{
    uint64_t length = agent->machine.time - thread->blocked_at;
    enum pt_cause_use use = thread->seen_use;

    thread->seen_use = PT_CAUSE_UNUSED;
    if (use == PT_CAUSE_OWN) {
        thread->seen_length = length;
        if (length > LONGEST_STAND_IN || is_reported(thread))
            thread->seen_cause.reason = PT_WAIT_UNKNOWN;
    } else if (use == PT_CAUSE_BORROWED && length < thread->seen_length / MOST_TIMES_SHORTER) {
        pt_causes_tell(agent, thread);
    }
}
