/*
 * The accounts of one contended lock. Waiting builds up as a debt, and each release pays for what
 * built up during its hold. What builds up while the lock is free, as waiters wake one another in a
 * chain, goes to the longest hold that they waited through.
 */
#pragma once

#include "agents/lib/sums.h"
#include "agents/pthread/interposed/lock_thread.h"

/* Where the results go. */
struct pt_lock_books {
    struct pt_sums *sums;
    pt_agent_metric_id wait;
    pt_agent_metric_id blame;
    pt_agent_context_id unknown_holder;
};

struct pt_lock_hold {
    uint32_t tid;
    pt_agent_context_id context;
    uint64_t length;
    uint64_t end;
};

struct pt_timed_lock {
    uint64_t address;
    const struct pt_lock_books *books;
    GHashTable *parties; /* the process's, by thread id */
    pt_agent_datum_id datum;
    bool shared;  /* several may hold it at once */
    bool is_lock; /* a semaphore is not, until a thread gives back what it took */

    GQueue waiters; /* of struct pt_lock_thread, the oldest first */
    uint32_t last_waiter;
    uint32_t holder; /* as the latest waiter saw it, or 0 */
    uint64_t debt;
    uint64_t debt_time;  /* up to which the debt is counted */
    uint64_t paid_until; /* holds have answered for the time before this */
    struct pt_lock_hold culprit;
    struct pt_lock_hold notable; /* the latest that outlasted a thread's waking */
};

/* @party's wait_context and wait_start are set. */
void pt_blame_exact_join(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                         uint32_t holder);
void pt_blame_exact_leave(struct pt_lock_thread *party, uint64_t time, bool acquired);

/* A wait that has just ended, of which nothing was heard before. */
void pt_blame_exact_add_wait(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                             pt_agent_context_id context, uint64_t time, uint64_t length);

void pt_blame_exact_release(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                            const struct pt_lock_hold *hold, uint64_t unreported);

/* @party has the mutex again, after its condition was signalled at @since. */
void pt_blame_exact_resume(struct pt_timed_lock *contest, struct pt_lock_thread *party,
                           pt_agent_context_id context, uint64_t since);

/* Gives the metrics for waits and holds that go on and on. False once it can be forgotten. */
bool pt_blame_exact_review(struct pt_timed_lock *contest, uint64_t time);

/* Books what nobody will answer for any more. The process must still have a party. */
void pt_blame_exact_write_off(struct pt_timed_lock *contest, uint64_t time);
