/* Two coroutines take turns on the thread's own stack, and copy it out and in as greenlet does.
 * They differ only in a caller far above their samples, which each takes through a function of its
 * own. */
#include <alloca.h>
#include <stdio.h>
#include <string.h>

#include "tests/agents/runtime/programs/here.h"
#include "tests/workloads/burn.h"

#define TURNS 20
#define SPAN 32768

static struct coroutine {
    void *resume[5];
    char stack[SPAN];
} coroutines[2];

static void *scheduler[5];
static char *top;
static int current;

static FRAME void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

static FRAME void yield(void)
{
    if (!__builtin_setjmp(coroutines[current].resume))
        jump(scheduler);
}

static FRAME void sampled_by_first(void)
{
    sample();
    NO_TAIL_CALL();
}

static FRAME void sampled_by_second(void)
{
    sample();
    __asm__ volatile("nop");
}

/* This frame is marked when it yields, at the same place in both. */
static FRAME void take_turn(int who, int round)
{
    (who ? sampled_by_second : sampled_by_first)();
    yield();
    if (round % 2)
        (who ? sampled_by_second : sampled_by_first)();
    NO_TAIL_CALL();
}

static FRAME void shared(int who)
{
    volatile char pages[SPAN / 2];

    pages[0] = (char)who;
    for (int round = 0; round < TURNS + 1; round++)
        take_turn(pages[0], round);
}

static __attribute__((noipa)) void first(void)
{
    shared(0);
    NO_TAIL_CALL();
}

static __attribute__((noipa)) void second(void)
{
    shared(1);
    NO_TAIL_CALL();
}

/* The coroutines live well below the scheduler's own calls. */
static FRAME void start(void)
{
    volatile char gap[SPAN];

    gap[0] = 0;
    top = (char *)gap;
    (current ? second : first)();
    NO_TAIL_CALL();
}

static FRAME void run(int turn)
{
    if (!__builtin_setjmp(scheduler)) {
        if (turn < 2)
            start();
        memcpy(top - SPAN, coroutines[current].stack, SPAN);
        jump(coroutines[current].resume);
    }
    memcpy(coroutines[current].stack, top - SPAN, SPAN);
}

/* So that the only faults from now on are those of sample(). */
static FRAME void touch_memory(void)
{
    volatile char *below = alloca(3 * SPAN);

    for (int at = 3 * SPAN - 1; at >= 0; at -= 64)
        below[at] = 0;
    for (size_t at = 0; at < sizeof(coroutines); at += 64)
        ((volatile char *)coroutines)[at] = 0;
}

int main(void)
{
    touch_memory();
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        current = turn % 2;
        run(turn);
    }
    puts("done");
    return 0;
}
