/* Looks at the locks of a runtime at random moments, on listen()'s thread, and hands the waits that
 * it finds to the host. It keeps to a hundredth of a core where it can, by looking less often. */
#pragma once

#include "agents/lib/memory.h"
#include "src/base/agent.h"

#define PT_LOCK_POLL_TAG UINT32_MAX /* its messages start with this */

/* One look at one process. */
struct pt_lock_poll {
    uint32_t pid;
    uint64_t time;
    struct pt_memory memory;
    struct pt_agent_outbox *outbox; /* for the agent's own messages, after those of the locks */
};

struct pt_polled_runtime {
    const char *name; /* for follow_locks() */
    /* On the polling thread. False if this is no moment to look: the next poll then stands for
     * this one's time too. */
    bool (*poll)(void *state, struct pt_lock_poll *poll);
    /* Within message(): where a party was, from its bytes or its stack. 0 leaves it to the host. */
    pt_agent_context_id (*context_of)(void *state, const void *bytes, size_t size);
    void (*destroy)(void *state);
};

struct pt_polled_lock {
    uint64_t address;
    const char *name;
    const char *place;
    bool is_free; /* on its way from one holder to the next, so the previous one is blamed */
};

struct pt_lock_poller *pt_lock_poller_create(struct pt_agent_host *host);
void pt_lock_poller_destroy(struct pt_lock_poller *poller); /* once it has no processes */

/* Takes @state over. The process must not be polled yet. */
void pt_lock_poller_add(struct pt_lock_poller *poller, struct pt_agent_process *process,
                        const struct pt_polled_runtime *runtime, void *state);
void pt_lock_poller_remove(struct pt_lock_poller *poller, const struct pt_agent_process *process);

/* Call these from the agent's hooks. The second is false for a message that is not the poller's. */
uint64_t pt_lock_poller_listen(struct pt_lock_poller *poller, struct pt_agent_outbox *outbox);
bool pt_lock_poller_message(struct pt_lock_poller *poller, const struct pt_agent_process *process,
                            const struct pt_agent_message *message);
void pt_lock_poller_sample(struct pt_lock_poller *poller, const struct pt_agent_thread *thread,
                           const struct pt_agent_sample *sample);

/* --- Within poll(). A party is a message whose time and pid do not matter --- */

/* Our id for the thread that knows itself as @own_tid, or 0 if the process has none such. */
uint32_t pt_lock_poll_find_tid(struct pt_lock_poll *poll, uint32_t own_tid);

/* A lock must be posted before its waiters. @holder is NULL if it is unknown. */
bool pt_lock_poll_has_lock(const struct pt_lock_poll *poll, uint64_t address);
void pt_lock_poll_post_lock(struct pt_lock_poll *poll, const struct pt_polled_lock *lock,
                            const struct pt_agent_message *holder);
/* @flags are of enum pt_agent_lock_flag. */
void pt_lock_poll_post_waiter(struct pt_lock_poll *poll, uint64_t address, uint32_t flags,
                              const struct pt_agent_message *waiter);
/* For one such as a goroutine, which goes by a @key and has 0 for a tid. It is in no deadlock. */
void pt_lock_poll_post_threadless_waiter(struct pt_lock_poll *poll, uint64_t address, uint64_t key,
                                         const struct pt_agent_message *waiter);

/* Says that the process has locks of @what, such as "virtual threads", that cannot be seen. */
void pt_lock_poll_post_unseen(struct pt_lock_poll *poll, const char *what);
