#include "tests/guest/spin.h"

#define LONGEST_ROUND 100000000

static inline __attribute__((always_inline)) void spin(uint64_t turns)
{
    for (uint64_t i = 0; i < turns; i++)
        __asm__ volatile("nop");
}

/* Aligned alike, so that a real CPU runs both loops at the same speed. */
static __attribute__((noinline, aligned(64))) void heavy(uint64_t turns)
{
    spin(turns / 4 * 3);
}

static __attribute__((noinline, aligned(64))) void light(uint64_t turns)
{
    spin(turns / 4);
}

/* In rounds, so that a real CPU whose speed changes slows both alike. */
void work(uint64_t turns)
{
    uint64_t rounds = 1 + turns / LONGEST_ROUND;

    for (uint64_t round = 0; round < rounds; round++) {
        heavy(turns / rounds);
        light(turns / rounds);
    }
}
