/* For workloads in C and C++: locks that are fought over until stdin ends. */
#pragma once

#include <pthread.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

static inline pthread_t begin(void *(*function)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

/* NAME_hog sleeps with the lock, and two threads in NAME_pass only pass through. They wake each
 * other in a chain, so the last waker is not the culprit. */
#define CONTEST(name, take, give)                                                                  \
    static FRAME void *name##_hog(void *unused)                                                    \
    {                                                                                              \
        for (;; usleep(3000)) {                                                                    \
            take;                                                                                  \
            usleep(30000);                                                                         \
            give;                                                                                  \
        }                                                                                          \
        return unused;                                                                             \
    }                                                                                              \
    static FRAME void *name##_pass(void *unused)                                                   \
    {                                                                                              \
        for (;; usleep(1000)) {                                                                    \
            take;                                                                                  \
            give;                                                                                  \
        }                                                                                          \
        return unused;                                                                             \
    }                                                                                              \
    __attribute__((constructor)) static void name##_begin(void)                                    \
    {                                                                                              \
        begin(name##_hog);                                                                         \
        begin(name##_pass);                                                                        \
        begin(name##_pass);                                                                        \
    }

/* A thread in idle_NAME waits for ever, and for no lock. */
#define IDLE(name, wait)                                                                           \
    static FRAME void *idle_##name(void *unused)                                                   \
    {                                                                                              \
        for (;;) {                                                                                 \
            wait;                                                                                  \
        }                                                                                          \
        return unused;                                                                             \
    }                                                                                              \
    __attribute__((constructor)) static void name##_begin(void)                                    \
    {                                                                                              \
        begin(idle_##name);                                                                        \
    }
