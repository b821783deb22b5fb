/* Converts the CPU's own counter, by which a jitdump may tell the time, to CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>

/* Both clocks at one moment. */
struct pt_jit_moment {
    uint64_t ticks;
    uint64_t time;
};

struct pt_jit_moment pt_jit_moment_now(void);

/* Along the line through two moments. 0 if that leads to no time. */
uint64_t pt_jit_time_of_ticks(struct pt_jit_moment first, struct pt_jit_moment latest,
                              uint64_t ticks);
