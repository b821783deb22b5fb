/* Every time in prof-top is nanoseconds on CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>
#include <time.h>

#define PT_MICROSECOND UINT64_C(1000)
#define PT_MILLISECOND UINT64_C(1000000)
#define PT_SECOND UINT64_C(1000000000)
#define PT_TIME_END UINT64_MAX

/* 0 if @clock cannot be read, as when it is the CPU clock of a process that has gone. */
static inline uint64_t pt_clock_read(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PT_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t pt_now(void)
{
    return pt_clock_read(CLOCK_MONOTONIC);
}
