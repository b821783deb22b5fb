/* For workloads: the plain futex calls, and a mutex of three states that names no holder. */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))

INLINED void sleep_on(atomic_uint *word, unsigned value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

INLINED void rouse(atomic_uint *word, int count)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

/* @mark is 2 for the usual three states, or 1 for two. */
INLINED void seize(atomic_uint *word, unsigned mark)
{
    while (atomic_exchange(word, mark))
        sleep_on(word, mark);
}

INLINED void let_go(atomic_uint *word)
{
    *word = 0;
    rouse(word, 1);
}
