/* Follows the locks that have waiters, and emits `lock-wait` and `lock-blame`. Calls come in the
 * order of their times. */
#pragma once

#include "agents/pthread/futex/history.h"

struct pt_futex_locks;
struct pt_futex_party; /* a thread */

struct pt_futex_wait {
    uint64_t address; /* of the lock */
    bool shared;      /* between processes */
    uint32_t holder;  /* the thread that the lock itself names, or 0 */
    pt_agent_context_id context;
    uint64_t since; /* may lie before the time of the call */
};

/* Adds the metrics, so call it within start(). */
struct pt_futex_locks *pt_futex_locks_create(struct pt_agent_host *host);
void pt_futex_locks_destroy(struct pt_futex_locks *locks); /* after every party has left */

/* A party lasts until it leaves. What is still due to it then goes to no thread. */
struct pt_futex_party *pt_futex_locks_join(struct pt_futex_locks *locks,
                                           struct pt_agent_thread *thread);
void pt_futex_locks_leave(struct pt_futex_locks *locks, struct pt_futex_party *party);

/* A thread leaves the CPU at @context, for a lock or not. It stays there until it is said to run.
 */
void pt_futex_locks_block(struct pt_futex_party *party, pt_agent_context_id context,
                          uint64_t since);
void pt_futex_locks_wait(struct pt_futex_locks *locks, struct pt_futex_party *party,
                         const struct pt_futex_wait *wait, uint64_t time);
void pt_futex_locks_wake(struct pt_futex_locks *locks, struct pt_futex_party *party, uint32_t waker,
                         uint64_t time);
void pt_futex_locks_give_up(struct pt_futex_locks *locks, struct pt_futex_party *party,
                            uint64_t time);
void pt_futex_locks_run(struct pt_futex_locks *locks, struct pt_futex_party *party, uint64_t time);
void pt_futex_locks_sample(struct pt_futex_locks *locks, struct pt_futex_party *party,
                           const struct pt_agent_sample *sample);

/* Ends the waits of @process, or of all if that is NULL, with nothing learnt of any holder. */
void pt_futex_locks_interrupt(struct pt_futex_locks *locks, const struct pt_agent_process *process,
                              uint64_t time);

/* Whether any lock was waited for in about the last second. */
bool pt_futex_locks_are_contended(const struct pt_futex_locks *locks);

/* Emits what has built up, if enough time has passed or it is the @last chance. */
void pt_futex_locks_settle(struct pt_futex_locks *locks, uint64_t time, bool last);
