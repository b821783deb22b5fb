#include "agents/jit/timestamps.h"

#include "src/base/clock.h"

#define TRIES 3

static uint64_t read_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* The tightest of a few tries, since we may be preempted between the two readings. */
struct pt_jit_moment pt_jit_moment_now(void)
{
    struct pt_jit_moment best = {0};
    uint64_t least = UINT64_MAX;

    for (int i = 0; i < TRIES; i++) {
        uint64_t before = pt_now();
        uint64_t ticks = read_ticks();
        uint64_t spread = pt_now() - before;

        if (spread < least) {
            least = spread;
            best = (struct pt_jit_moment){ticks, before + spread / 2};
        }
    }
    return best;
}

uint64_t pt_jit_time_of_ticks(struct pt_jit_moment first, struct pt_jit_moment latest,
                              uint64_t ticks)
{
    if (latest.ticks <= first.ticks || ticks > latest.ticks)
        return 0;

    double age = (double)(latest.ticks - ticks) * (double)(latest.time - first.time) /
                 (double)(latest.ticks - first.ticks);
    return age < (double)latest.time ? latest.time - (uint64_t)age : 0;
}
