/* Blames the holders of locks, given only when threads block and wake one another, and CPU samples.
 * `lock-wait` is exact, and `lock-blame` an estimate. Calls come in the order of their times. */
#pragma once

#include "src/base/agent.h"

struct pt_blame_estimate;
struct pt_estimated_thread;

struct pt_lock_wait {
    uint64_t address;       /* of the lock */
    bool shared;            /* between processes */
    uint32_t holder;        /* the thread that the lock itself names, or 0 */
    pt_agent_datum_id name; /* or 0 for that of its variable */
};

/* Adds the metrics, so call it within start(). */
struct pt_blame_estimate *pt_blame_estimate_create(struct pt_agent_host *host);
void pt_blame_estimate_destroy(struct pt_blame_estimate *estimate); /* once it has no threads */

/* What is still due to a thread when it is removed goes to its process. */
struct pt_estimated_thread *pt_blame_estimate_add_thread(struct pt_blame_estimate *estimate,
                                                         struct pt_agent_thread *handle);
void pt_blame_estimate_remove_thread(struct pt_estimated_thread *thread);

/* The thread is off the CPU at @context from @since on, until it is said to run. */
void pt_blame_estimate_block(struct pt_estimated_thread *thread, pt_agent_context_id context,
                             uint64_t since);
/* That block is a wait for a lock. */
void pt_blame_estimate_wait(struct pt_estimated_thread *thread, const struct pt_lock_wait *wait,
                            uint64_t time);
void pt_blame_estimate_wake(struct pt_estimated_thread *thread, uint32_t waker, uint64_t time);
void pt_blame_estimate_give_up(struct pt_estimated_thread *thread, uint64_t time);
void pt_blame_estimate_run(struct pt_estimated_thread *thread, uint64_t time);
void pt_blame_estimate_sample(struct pt_estimated_thread *thread,
                              const struct pt_agent_sample *sample);

/* Ends the waits of @process, or of all if that is NULL, with nothing learnt of any holder. */
void pt_blame_estimate_interrupt(struct pt_blame_estimate *estimate,
                                 const struct pt_agent_process *process, uint64_t time);

/* Whether any lock was waited for in about the last second. */
bool pt_blame_estimate_has_contention(const struct pt_blame_estimate *estimate);

/* Emits what has built up, if enough time has passed or it is the @last chance. */
void pt_blame_estimate_flush(struct pt_blame_estimate *estimate, uint64_t time, bool last);
