/* The functions that the wrappers stand in front of. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

#define PT_REAL_FUNCTIONS(X)                                                                       \
    X(pthread_mutex_lock)                                                                          \
    X(pthread_mutex_trylock)                                                                       \
    X(pthread_mutex_timedlock)                                                                     \
    X(pthread_mutex_clocklock)                                                                     \
    X(pthread_mutex_unlock)                                                                        \
    X(pthread_rwlock_rdlock)                                                                       \
    X(pthread_rwlock_tryrdlock)                                                                    \
    X(pthread_rwlock_timedrdlock)                                                                  \
    X(pthread_rwlock_clockrdlock)                                                                  \
    X(pthread_rwlock_wrlock)                                                                       \
    X(pthread_rwlock_trywrlock)                                                                    \
    X(pthread_rwlock_timedwrlock)                                                                  \
    X(pthread_rwlock_clockwrlock)                                                                  \
    X(pthread_rwlock_unlock)                                                                       \
    X(pthread_spin_lock)                                                                           \
    X(pthread_spin_trylock)                                                                        \
    X(pthread_spin_unlock)                                                                         \
    X(pthread_cond_wait)                                                                           \
    X(pthread_cond_timedwait)                                                                      \
    X(pthread_cond_clockwait)                                                                      \
    X(pthread_cond_signal)                                                                         \
    X(pthread_cond_broadcast)                                                                      \
    X(pthread_barrier_wait)                                                                        \
    X(pthread_join)                                                                                \
    X(sem_wait)                                                                                    \
    X(sem_trywait)                                                                                 \
    X(sem_timedwait)                                                                               \
    X(sem_clockwait)                                                                               \
    X(sem_post)

#define PT_REAL_MEMBER(name) __typeof__(name) *(name);
struct pt_real {
    bool found;
    PT_REAL_FUNCTIONS(PT_REAL_MEMBER)
};

extern __attribute__((visibility("hidden"))) struct pt_real pt_real;

void pt_real_find_all(void);

static inline bool pt_real_is_found(void)
{
    return __atomic_load_n(&pt_real.found, __ATOMIC_ACQUIRE);
}

/* Other libraries' constructors may lock before ours has run. */
#define REAL(name) (__builtin_expect(!pt_real.name, 0) ? pt_real_find_all() : (void)0, pt_real.name)
