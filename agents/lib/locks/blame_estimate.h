/* Follows the locks that have waiters, and emits `lock-wait` and `lock-blame`. Calls come in the
 * order of their times. */
#pragma once

#include "agents/lib/locks/holder_history.h"

struct pt_blame_estimate;
struct pt_estimated_thread; /* a thread */

struct pt_lock_wait {
    uint64_t address; /* of the lock */
    bool shared;      /* between processes */
    uint32_t holder;  /* the thread that the lock itself names, or 0 */
    pt_agent_context_id context;
    uint64_t since; /* may lie before the time of the call */
};

/* Adds the metrics, so call it within start(). */
struct pt_blame_estimate *pt_blame_estimate_create(struct pt_agent_host *host);
void pt_blame_estimate_destroy(struct pt_blame_estimate *locks); /* after every party has left */

/* A party lasts until it leaves. What is still due to it then goes to no thread. */
struct pt_estimated_thread *pt_blame_estimate_join(struct pt_blame_estimate *locks,
                                                   struct pt_agent_thread *thread);
void pt_blame_estimate_leave(struct pt_blame_estimate *locks, struct pt_estimated_thread *party);

/* A thread leaves the CPU at @context, for a lock or not. It stays there until it is said to run.
 */
void pt_blame_estimate_block(struct pt_estimated_thread *party, pt_agent_context_id context,
                             uint64_t since);
void pt_blame_estimate_wait(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                            const struct pt_lock_wait *wait, uint64_t time);
void pt_blame_estimate_wake(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                            uint32_t waker, uint64_t time);
void pt_blame_estimate_give_up(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                               uint64_t time);
void pt_blame_estimate_run(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                           uint64_t time);
void pt_blame_estimate_sample(struct pt_blame_estimate *locks, struct pt_estimated_thread *party,
                              const struct pt_agent_sample *sample);

/* Ends the waits of @process, or of all if that is NULL, with nothing learnt of any holder. */
void pt_blame_estimate_interrupt(struct pt_blame_estimate *locks,
                                 const struct pt_agent_process *process, uint64_t time);

/* Whether any lock was waited for in about the last second. */
bool pt_blame_estimate_are_contended(const struct pt_blame_estimate *locks);

/* Emits what has built up, if enough time has passed or it is the @last chance. */
void pt_blame_estimate_settle(struct pt_blame_estimate *locks, uint64_t time, bool last);
