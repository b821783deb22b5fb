/*
 * How a level above the first plugs into the pthread agent, which always follows threads'
 * states and gives `idleness`. It also runs each level that starts, and passes the host's
 * calls on to them, after it has dealt with each itself (for ends, before).
 */
#pragma once

#include "src/base/agent.h"

struct pt_pthread;

struct pt_pthread_level {
    int number;
    const char *summary; /* follows "lock waits are " in a note */

    /* Returns NULL if it cannot work in this run. Called within the agent's start(), for live
     * runs only. @agent and @host last until finish(). */
    void *(*start)(struct pt_pthread *agent, struct pt_agent_host *host);

    /* As in agent.h, with what start() returned as @self. Any may be NULL; only those that agent.c
     * passes on are used. One level may have a listen(), and calls start_listening(). */
    struct pt_agent hooks;
};

extern const struct pt_pthread_level pt_futex_level, pt_interposed_level;

enum pt_level_slot {
    PT_INTERPOSED_SLOT,
    PT_FUTEX_SLOT,
    PT_LEVEL_SLOTS
};

/* The agent owns the `data` of threads and processes. These are a level's own, and start as NULL.
 * The stand-in thread with tid 0 has none, and the last gives NULL for it. */
void **pt_pthread_thread_slot(const struct pt_agent_thread *thread, enum pt_level_slot slot);
void **pt_pthread_process_slot(const struct pt_agent_process *process, enum pt_level_slot slot);
void *pt_pthread_level_thread(const struct pt_agent_thread *thread, enum pt_level_slot slot);

enum pt_wait_reason {
    PT_WAIT_UNKNOWN,
    PT_WAIT_OTHER, /* blocked, and for no futex */
    PT_WAIT_SLEEP,
    PT_WAIT_STOPPED,
    PT_WAIT_IO, /* of none of the next four kinds, or of an unknown one */
    PT_WAIT_PIPE,
    PT_WAIT_SOCKET,
    PT_WAIT_FILE,
    PT_WAIT_POLL,
    PT_WAIT_JOIN,
    /* For another thread, in a way that is not known. Only from here on is a wait idleness. */
    PT_WAIT_FUTEX,
    PT_WAIT_LOCK,
    PT_WAIT_CONDITION,
    PT_WAIT_SEMAPHORE,
    PT_WAIT_BARRIER,
};

struct pt_wait {
    enum pt_wait_reason reason;
    pt_agent_context_id context; /* its stack, or 0 */
    bool spinning;               /* it waits even while it is on a CPU */
    bool lasting;                /* holds until pt_pthread_end_wait(), however often it wakes */
};

/* Says why @thread waits from @time on, which overrides what polling suggests. Unless it is
 * lasting, it holds for the block that the thread is in, or else for its next one. One that is not
 * lasting yields to one that is. Call these two in time order with other events. Waits that go
 * unexplained are still polled. */
void pt_pthread_begin_wait(struct pt_pthread *agent, struct pt_agent_thread *thread,
                           const struct pt_wait *wait, uint64_t time);
void pt_pthread_end_wait(struct pt_pthread *agent, struct pt_agent_thread *thread, uint64_t time);
