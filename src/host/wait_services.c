/* Services by which agents say what state a thread is in, and why. */
#include "src/host/hosted_agent.h"

#include "src/profile/thread_states.h"
#include "src/target/wall_time.h"

/* Unknown for a value that a later version has added. */
static enum pt_thread_state stored_state(enum pt_agent_thread_state state)
{
    static const enum pt_thread_state states[] = {[PT_AGENT_RUNNING] = PT_THREAD_RUNNING,
                                                  [PT_AGENT_SLEEPING] = PT_THREAD_SLEEPING,
                                                  [PT_AGENT_IN_IO] = PT_THREAD_IN_IO,
                                                  [PT_AGENT_WAITING] = PT_THREAD_WAITING,
                                                  [PT_AGENT_SPINNING] = PT_THREAD_SPINNING,
                                                  [PT_AGENT_RUNNABLE] = PT_THREAD_RUNNABLE,
                                                  [PT_AGENT_UNCLASSIFIED] = PT_THREAD_BLOCKED,
                                                  [PT_AGENT_STOPPED] = PT_THREAD_STOPPED,
                                                  [PT_AGENT_ON_LOCK] = PT_THREAD_ON_LOCK,
                                                  [PT_AGENT_ON_CONDITION] = PT_THREAD_ON_CONDITION,
                                                  [PT_AGENT_ON_PIPE] = PT_THREAD_ON_PIPE,
                                                  [PT_AGENT_ON_SOCKET] = PT_THREAD_ON_SOCKET,
                                                  [PT_AGENT_ON_FILE] = PT_THREAD_ON_FILE,
                                                  [PT_AGENT_ON_POLL] = PT_THREAD_ON_POLL,
                                                  [PT_AGENT_ON_CHILD] = PT_THREAD_ON_CHILD};

    return state < G_N_ELEMENTS(states) ? states[state] : PT_THREAD_UNKNOWN;
}

static void book_state(struct pt_agent_host *services, struct pt_agent_thread *thread,
                       enum pt_agent_thread_state state, uint64_t time, uint64_t length)
{
    if (stored_state(state))
        pt_row_writer_add_state(pt_target_of(services)->rows, pt_task_of(thread),
                                stored_state(state), time, length);
}

static void explain_wait(struct pt_agent_host *services, struct pt_agent_thread *thread,
                         const struct pt_agent_wait *wait)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    struct pt_wait_cause cause = {.label = wait->label, .lasting = wait->lasting};

    if (!pt_hosted_take_context(hosted, wait->context, &cause.context) ||
        !pt_hosted_has_row(hosted, PT_TABLE_LOCATIONS, wait->label))
        return;
    if (pt_thread_state_is_blocked(stored_state(wait->state)))
        cause.state = stored_state(wait->state);
    pt_wall_time_explain(pt_target_of(services)->wall_time, pt_task_of(thread),
                         wait->from_runtime ? PT_BY_RUNTIME : PT_BY_SYSTEM, &cause);
}

static void correct_state(struct pt_agent_host *services, struct pt_agent_thread *thread,
                          enum pt_agent_thread_state state, uint64_t time)
{
    enum pt_thread_state stored = stored_state(state);

    if (stored)
        pt_wall_time_correct(pt_target_of(services)->wall_time, pt_task_of(thread),
                             pt_thread_state_is_blocked(stored) ? PT_THREAD_BLOCKED : stored,
                             MIN(time, pt_hosted_of(services)->host->time));
}

void pt_offer_wait_services(struct pt_agent_host *services)
{
    services->book_state = book_state;
    services->explain_wait = explain_wait;
    services->correct_state = correct_state;
}
