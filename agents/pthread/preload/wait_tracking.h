/* Follows who waits and who holds. Without contention that is a few stores to the thread's own
 * memory, and one load of a table that only waiters write to. Nothing here changes errno. */
#pragma once

#include <stdatomic.h>

#include "agents/pthread/preload/reporter.h"
#include "src/base/clock.h"

#define PT_QUEUE_BITS 11
#define PT_HOLD_BITS 4
#define PT_CONDITION_BITS 8

/* A signalled thread waits for its mutex inside glibc, where only the signal's time tells of it. */
struct pt_condition {
    _Alignas(64) _Atomic uint64_t address;
    _Atomic uint64_t mutex;
    _Atomic uint64_t signalled_at;
    _Atomic int32_t sleepers;
    _Atomic int32_t signalled; /* of those */
};

/* By a hash of the lock's address. Locks that share an entry only cause needless reports. */
struct pt_queues {
    _Atomic uint32_t waiters[1 << PT_QUEUE_BITS];
    _Atomic uint64_t since[1 << PT_QUEUE_BITS]; /* when the first of them came */
    struct pt_condition conditions[1 << PT_CONDITION_BITS];
};

struct pt_hold {
    uint64_t lock;
    uint64_t since; /* 0 if nobody was waiting then */
    struct pt_lock_site site;
};

#pragma GCC visibility push(hidden)
extern struct pt_queues *pt_queues; /* NULL while there is nobody to report to */
extern PT_THREAD_LOCAL struct pt_hold pt_holds[1 << PT_HOLD_BITS];
#pragma GCC visibility pop

static inline bool pt_track_has_waiters(uint64_t lock)
{
    struct pt_queues *queues = __atomic_load_n(&pt_queues, __ATOMIC_ACQUIRE);

    return __builtin_expect(
        queues && atomic_load_explicit(&queues->waiters[pt_lock_hash(lock, PT_QUEUE_BITS)],
                                       memory_order_relaxed),
        0);
}

static inline struct pt_hold *pt_track_hold_of(uint64_t lock)
{
    return &pt_holds[pt_lock_hash(lock, PT_HOLD_BITS)];
}

/* The site is kept because a holder that unlocks by a tail call has left the stack by then. */
static inline void pt_track_taken(uint64_t lock, struct pt_lock_site site)
{
    *pt_track_hold_of(lock) =
        (struct pt_hold){lock, pt_track_has_waiters(lock) ? pt_now() : 0, site};
}

/* Call it before the release of a lock that has waiters. */
void pt_track_release(enum pt_lock_kind kind, uint64_t lock, struct pt_lock_site site);

struct pt_tracked_wait {
    struct pt_lock_report report;
    uint64_t since;       /* 0 if the wait goes untracked */
    uint64_t timed_mutex; /* that of a condition which is awaited with a time limit, or 0 */
    bool announced;
};

/* Joins the lock's queue, so that its holder will report. pt_track_leave() undoes that if the lock
 * could be had after all; otherwise pt_track_begin() and pt_track_end() go around the wait. */
void pt_track_join(struct pt_tracked_wait *wait, enum pt_lock_kind kind, uint64_t lock,
                   struct pt_lock_site site);
void pt_track_leave(struct pt_tracked_wait *wait);
void pt_track_begin(struct pt_tracked_wait *wait, uint32_t holder);
void pt_track_end(struct pt_tracked_wait *wait, bool acquired);

/* For a wait on a condition, between pt_track_join() and pt_track_begin(). */
void pt_track_sleep(struct pt_tracked_wait *wait, uint64_t mutex, bool timed);
/* After pt_track_end(), if that wait has timed out. */
void pt_track_time_out(const struct pt_tracked_wait *wait, const struct timespec *limit);
void pt_track_signal(uint64_t address, bool all);
