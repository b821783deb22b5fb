/* The functions that the library puts in place of glibc's. Each returns what glibc's would: a lock
 * is first tried, and unless that succeeds the program's own call is made, which gives the answer.
 */
#include <errno.h>
#include <sys/single_threaded.h>

#include "agents/pthread/preload/real.h"
#include "agents/pthread/preload/wait_tracking.h"

#define EXPORT __attribute__((visibility("default")))
#define OUT_OF_LINE __attribute__((noinline))

/* Part of a mutex's kind, which is fixed because processes with different glibcs share mutexes. */
#define ROBUST 16

/* glibc's own way to clean up in a wait. Unlike pthread_cleanup_push() in C, it also copes with a
 * signal handler that leaves by longjmp(). */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);

/* This stands in a wrapper itself, since it describes the wrapper's caller. */
#define CALL_SITE()                                                                                \
    ((struct pt_lock_site){(uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa(), \
                           *(const uint64_t *)__builtin_frame_address(0)})

/* The second attempt catches a holder that left before it could see us in the queue. */
#define CONTEND(kind, lock, site, holder, attempt, call)                                           \
    ({                                                                                             \
        struct pt_tracked_wait wait;                                                               \
        int result_ = 0;                                                                           \
        pt_track_join(&wait, kind, (uint64_t)(lock), site);                                        \
        if (attempt) {                                                                             \
            pt_track_leave(&wait);                                                                 \
        } else {                                                                                   \
            pt_track_begin(&wait, holder);                                                         \
            result_ = (call);                                                                      \
            pt_track_end(&wait, is_taken(result_));                                                \
        }                                                                                          \
        result_;                                                                                   \
    })

#define ACQUIRE(kind, lock, site, holder, attempt, call)                                           \
    ((attempt) ? 0 : CONTEND(kind, lock, site, holder, attempt, call))

#define TAKE(kind, lock, site, holder, attempt, call)                                              \
    note_if_taken(lock, site, ACQUIRE(kind, lock, site, holder, attempt, call))

#define RELEASE(kind, lock)                                                                        \
    if (pt_track_has_waiters((uint64_t)(lock)))                                                    \
    pt_track_release(kind, (uint64_t)(lock), CALL_SITE())

/* For a call that the thread may be cancelled in, during `wait`. */
#define CANCELLABLE(call)                                                                          \
    ({                                                                                             \
        struct _pthread_cleanup_buffer cleanup_;                                                   \
        _pthread_cleanup_push(&cleanup_, abandon_wait, &wait);                                     \
        int returned_ = (call);                                                                    \
        _pthread_cleanup_pop(&cleanup_, 0);                                                        \
        returned_;                                                                                 \
    })

/* For what nobody holds. */
#define AWAIT(kind, object, call) CONTEND(kind, object, CALL_SITE(), 0, false, call)

static inline bool is_taken(int result)
{
    return result == 0 || result == EOWNERDEAD;
}

static inline int note_if_taken(const volatile void *lock, struct pt_lock_site site, int result)
{
    if (is_taken(result))
        pt_track_taken((uint64_t)lock, site);
    return result;
}

static void abandon_wait(void *wait)
{
    pt_track_end(wait, false);
}

/* glibc may refuse these even when the lock is free, so an attempt must not come first. */
static bool is_valid(clockid_t clock, const struct timespec *limit)
{
    __asm__("" : "+r"(limit)); /* declared never to be null, but glibc lets that pass */
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && limit &&
           (uint64_t)limit->tv_nsec < PT_SECOND;
}

/* Mutexes */

static inline bool is_robust(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & ROBUST;
}

/* A lone thread locks faster than it tries. A robust mutex is never tried, since glibc's attempt
 * leaves one that is beyond recovery locked. Looking at the lock's word does for both. */
static inline bool needs_no_attempt(const pthread_mutex_t *mutex)
{
    return (__libc_single_threaded || is_robust(mutex)) &&
           !__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

/* How often a recursive mutex is held; never more than 1 for any other. */
static inline unsigned depth_of(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__count, __ATOMIC_RELAXED);
}

/* Only the outermost lock and unlock of a recursive mutex bound a hold. */
static inline int note_if_outermost(pthread_mutex_t *mutex, struct pt_lock_site site, int result)
{
    return depth_of(mutex) > 1 ? result : note_if_taken(mutex, site, result);
}

#define TAKE_MUTEX(mutex, site, call)                                                              \
    note_if_outermost(mutex, site,                                                                 \
                      needs_no_attempt(mutex)                                                      \
                          ? (call)                                                                 \
                          : ACQUIRE(PT_LOCK_MUTEX, mutex, site,                                    \
                                    __atomic_load_n(&(mutex)->__data.__owner, __ATOMIC_RELAXED),   \
                                    !is_robust(mutex) && !REAL(pthread_mutex_trylock)(mutex),      \
                                    call))

static OUT_OF_LINE int lock_slowly(pthread_mutex_t *mutex, uint64_t return_address, uint64_t sp,
                                   uint64_t frame_pointer)
{
    struct pt_lock_site site = {return_address, sp, frame_pointer};

    return TAKE_MUTEX(mutex, site, REAL(pthread_mutex_lock)(mutex));
}

/* The commonest call has a short way, which saves no registers. It notes the hold in advance. */
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    struct pt_lock_site site = CALL_SITE();

    if (__builtin_expect(
            pt_real_is_found() && !pt_track_has_waiters((uint64_t)mutex) && !depth_of(mutex), 1)) {
        *pt_track_hold_of((uint64_t)mutex) = (struct pt_hold){(uint64_t)mutex, 0, site};
        if (needs_no_attempt(mutex))
            return pt_real.pthread_mutex_lock(mutex);
        if (!is_robust(mutex) && !pt_real.pthread_mutex_trylock(mutex))
            return 0;
        site = CALL_SITE(); /* cheaper than keeping it across the call */
    }
    return lock_slowly(mutex, site.return_address, site.sp, site.frame_pointer);
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *abstime)
{
    return TAKE_MUTEX(mutex, CALL_SITE(), REAL(pthread_mutex_timedlock)(mutex, abstime));
}

EXPORT int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clockid,
                                   const struct timespec *abstime)
{
    if (!is_valid(clockid, abstime))
        return REAL(pthread_mutex_clocklock)(mutex, clockid, abstime);
    return TAKE_MUTEX(mutex, CALL_SITE(), REAL(pthread_mutex_clocklock)(mutex, clockid, abstime));
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return note_if_outermost(mutex, CALL_SITE(), REAL(pthread_mutex_trylock)(mutex));
}

static OUT_OF_LINE int unlock_slowly(pthread_mutex_t *mutex, uint64_t return_address, uint64_t sp,
                                     uint64_t frame_pointer)
{
    if (pt_track_has_waiters((uint64_t)mutex) && depth_of(mutex) <= 1)
        pt_track_release(PT_LOCK_MUTEX, (uint64_t)mutex,
                         (struct pt_lock_site){return_address, sp, frame_pointer});
    return REAL(pthread_mutex_unlock)(mutex);
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (__builtin_expect(pt_real_is_found() && !pt_track_has_waiters((uint64_t)mutex), 1))
        return pt_real.pthread_mutex_unlock(mutex);

    struct pt_lock_site site = CALL_SITE();
    return unlock_slowly(mutex, site.return_address, site.sp, site.frame_pointer);
}

/* Read-write locks */

#define TAKE_RWLOCK(rwlock, attempt, call)                                                         \
    TAKE(PT_LOCK_READ_WRITE, rwlock, CALL_SITE(),                                                  \
         __atomic_load_n(&(rwlock)->__data.__cur_writer, __ATOMIC_RELAXED),                        \
         !REAL(attempt)(rwlock), call)

#define WRAP_RWLOCK(plain, attempt, timed, clocked)                                                \
    EXPORT int plain(pthread_rwlock_t *rwlock)                                                     \
    {                                                                                              \
        return TAKE_RWLOCK(rwlock, attempt, REAL(plain)(rwlock));                                  \
    }                                                                                              \
    EXPORT int attempt(pthread_rwlock_t *rwlock)                                                   \
    {                                                                                              \
        return note_if_taken(rwlock, CALL_SITE(), REAL(attempt)(rwlock));                          \
    }                                                                                              \
    EXPORT int timed(pthread_rwlock_t *rwlock, const struct timespec *abstime)                     \
    {                                                                                              \
        if (!is_valid(CLOCK_REALTIME, abstime))                                                    \
            return REAL(timed)(rwlock, abstime);                                                   \
        return TAKE_RWLOCK(rwlock, attempt, REAL(timed)(rwlock, abstime));                         \
    }                                                                                              \
    EXPORT int clocked(pthread_rwlock_t *rwlock, clockid_t clockid,                                \
                       const struct timespec *abstime)                                             \
    {                                                                                              \
        if (!is_valid(clockid, abstime))                                                           \
            return REAL(clocked)(rwlock, clockid, abstime);                                        \
        return TAKE_RWLOCK(rwlock, attempt, REAL(clocked)(rwlock, clockid, abstime));              \
    }

WRAP_RWLOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_timedrdlock,
            pthread_rwlock_clockrdlock)
WRAP_RWLOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_timedwrlock,
            pthread_rwlock_clockwrlock)

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
    RELEASE(PT_LOCK_READ_WRITE, rwlock);
    return REAL(pthread_rwlock_unlock)(rwlock);
}

/* Spin locks */

EXPORT int pthread_spin_lock(pthread_spinlock_t *lock)
{
    return TAKE(PT_LOCK_SPIN, lock, CALL_SITE(), 0, !REAL(pthread_spin_trylock)(lock),
                REAL(pthread_spin_lock)(lock));
}

EXPORT int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    return note_if_taken(lock, CALL_SITE(), REAL(pthread_spin_trylock)(lock));
}

EXPORT int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    RELEASE(PT_LOCK_SPIN, lock);
    return REAL(pthread_spin_unlock)(lock);
}

/* Semaphores */

static bool attempt_semaphore(sem_t *sem)
{
    int saved_errno = errno;
    bool taken = !REAL(sem_trywait)(sem);

    errno = saved_errno;
    return taken;
}

#define TAKE_SEMAPHORE(sem, call)                                                                  \
    TAKE(PT_LOCK_SEMAPHORE, sem, CALL_SITE(), 0, attempt_semaphore(sem), CANCELLABLE(call))

/* These two act on a cancellation even if they need not wait; sem_clockwait() does not. */
EXPORT int sem_wait(sem_t *sem)
{
    pthread_testcancel();
    return TAKE_SEMAPHORE(sem, REAL(sem_wait)(sem));
}

EXPORT int sem_timedwait(sem_t *sem, const struct timespec *abstime)
{
    if (!is_valid(CLOCK_REALTIME, abstime))
        return REAL(sem_timedwait)(sem, abstime);
    pthread_testcancel();
    return TAKE_SEMAPHORE(sem, REAL(sem_timedwait)(sem, abstime));
}

EXPORT int sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *abstime)
{
    if (!is_valid(clock, abstime))
        return REAL(sem_clockwait)(sem, clock, abstime);
    return TAKE_SEMAPHORE(sem, REAL(sem_clockwait)(sem, clock, abstime));
}

EXPORT int sem_trywait(sem_t *sem)
{
    return note_if_taken(sem, CALL_SITE(), REAL(sem_trywait)(sem));
}

/* A thread that gives back what it took has held a lock. Any other post is only a signal. */
EXPORT int sem_post(sem_t *sem)
{
    struct pt_hold *hold = pt_track_hold_of((uint64_t)sem);

    if (hold->lock == (uint64_t)sem) {
        RELEASE(PT_LOCK_SEMAPHORE, sem);
        hold->lock = 0;
    }
    return REAL(sem_post)(sem);
}

/* Conditions, which give up their mutex and take it again, then barriers and joins */

#define AWAIT_CONDITION(cond, mutex, limit, call)                                                  \
    ({                                                                                             \
        struct pt_tracked_wait wait;                                                               \
        const struct timespec *limit_ = (limit);                                                   \
        RELEASE(PT_LOCK_MUTEX, mutex);                                                             \
        pt_track_join(&wait, PT_LOCK_CONDITION, (uint64_t)(cond), CALL_SITE());                    \
        pt_track_sleep(&wait, (uint64_t)(mutex), limit_);                                          \
        pt_track_begin(&wait, 0);                                                                  \
        int result_ = CANCELLABLE(call);                                                           \
        pt_track_end(&wait, !result_);                                                             \
        if (result_ == ETIMEDOUT)                                                                  \
            pt_track_time_out(&wait, limit_);                                                      \
        pt_track_taken((uint64_t)(mutex), CALL_SITE());                                            \
        result_;                                                                                   \
    })

EXPORT int pthread_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    return AWAIT_CONDITION(cond, mutex, NULL, REAL(pthread_cond_wait)(cond, mutex));
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *abstime)
{
    return AWAIT_CONDITION(cond, mutex, abstime,
                           REAL(pthread_cond_timedwait)(cond, mutex, abstime));
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex, clockid_t clock_id,
                                  const struct timespec *abstime)
{
    return AWAIT_CONDITION(cond, mutex, abstime,
                           REAL(pthread_cond_clockwait)(cond, mutex, clock_id, abstime));
}

EXPORT int pthread_cond_signal(pthread_cond_t *cond)
{
    pt_track_signal((uint64_t)cond, false);
    return REAL(pthread_cond_signal)(cond);
}

EXPORT int pthread_cond_broadcast(pthread_cond_t *cond)
{
    pt_track_signal((uint64_t)cond, true);
    return REAL(pthread_cond_broadcast)(cond);
}

EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    return AWAIT(PT_LOCK_BARRIER, barrier, REAL(pthread_barrier_wait)(barrier));
}

EXPORT int pthread_join(pthread_t th, void **thread_return)
{
    return AWAIT(PT_LOCK_JOIN, th, CANCELLABLE(REAL(pthread_join)(th, thread_return)));
}
