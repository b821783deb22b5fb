/*
 * Blames the holders of one process's locks, given reports that time each wait and hold. A release
 * is blamed for the waiting that built up during its hold. What builds up while the lock is free,
 * as waiters wake one another in a chain, goes to the longest hold that they waited through.
 * Calls come in the order of their times.
 */
#pragma once

#include "agents/lib/locks/holder_history.h"
#include "agents/lib/locks/metrics.h"

struct pt_blame_exact;
struct pt_exact_lock;

struct pt_lock_type {
    const char *name;
    bool shared;       /* several threads may hold it at once */
    bool is_semaphore; /* which counts as a lock only once a thread gives back what it took */
};

/* The caller owns it and sets the handle. The rest starts as zeros. */
struct pt_exact_thread {
    struct pt_agent_thread *handle;
    struct pt_holder_history history;
    uint64_t preempted_at;  /* or 0 */
    uint64_t preempted_for; /* since its latest sample */

    bool waiting;
    pt_agent_context_id wait_context;
    uint64_t wait_start;
    uint64_t counted_until;     /* its `lock-wait` has been given up to here */
    struct pt_exact_lock *lock; /* that it waits for, or NULL */
    GList link;                 /* among that one's waiters */
};

/* A signalled thread takes @waking_time to wake, so a shorter hold does not keep it waiting. */
struct pt_blame_exact *pt_blame_exact_create(struct pt_lock_metrics *metrics, uint64_t waking_time);
void pt_blame_exact_destroy(struct pt_blame_exact *exact); /* after every thread is removed */

void pt_blame_exact_add_thread(struct pt_blame_exact *exact, struct pt_exact_thread *thread,
                               uint64_t time);
void pt_blame_exact_remove_thread(struct pt_blame_exact *exact, struct pt_exact_thread *thread,
                                  uint64_t time);
void pt_blame_exact_foreach_thread(struct pt_blame_exact *exact, GHFunc visit, void *user);
void pt_blame_exact_switch(struct pt_exact_thread *thread, bool preempted, uint64_t time);
void pt_blame_exact_sample(struct pt_exact_thread *thread, const struct pt_agent_sample *sample);

/* NULL if there are too many, or if it is new and @type is NULL. Good until the next review. */
struct pt_exact_lock *pt_blame_exact_lock(struct pt_blame_exact *exact,
                                          const struct pt_exact_thread *thread, uint64_t address,
                                          const struct pt_lock_type *type);

/* @lock is NULL for what nobody holds. @holder is a thread id, or 0. */
void pt_blame_exact_begin_wait(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                               pt_agent_context_id context, uint32_t holder, uint64_t time);
void pt_blame_exact_end_wait(struct pt_exact_thread *thread, bool acquired, uint64_t time);

/* A wait that has just ended, of which nothing was heard before. */
void pt_blame_exact_add_wait(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                             pt_agent_context_id context, uint64_t length, uint64_t time);

/* A hold of @length ends. It also stands for earlier ones that were @unreported in all. */
void pt_blame_exact_release(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                            pt_agent_context_id context, uint64_t length, uint64_t unreported,
                            uint64_t time);

/* @thread has the mutex again, after its condition was signalled at @since. */
void pt_blame_exact_resume(struct pt_exact_lock *lock, struct pt_exact_thread *thread,
                           pt_agent_context_id context, uint64_t since);

/* Emits what has built up, also in waits and holds that still go on, and forgets quiet locks. */
void pt_blame_exact_review(struct pt_blame_exact *exact, uint64_t time);

/* Forgets every lock, as after an exec. No thread may be waiting. */
void pt_blame_exact_forget_locks(struct pt_blame_exact *exact, uint64_t time);
