/* For workloads: uses a known amount of CPU time, however busy the machine is. */
#pragma once

#include <stdio.h>
#include <time.h>

/* A frame of its own, under its own name, whose last call is no jump. */
#define FRAME __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

static inline double thread_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Nearly all of the time is spent in the function that this is inlined into. */
#define BURN(milliseconds)                                                                         \
    for (double end_ = thread_milliseconds() + (milliseconds); thread_milliseconds() < end_;)      \
        for (int turn_ = 0; turn_ < 500000; turn_++)                                               \
    __asm__ volatile("")

/* Says "ready", and waits for a line or the end of stdin. */
static inline void await_go(void)
{
    char line[16];

    puts("ready");
    fflush(stdout);
    if (!fgets(line, sizeof(line), stdin))
        clearerr(stdin);
}
