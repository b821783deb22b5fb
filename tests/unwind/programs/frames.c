/* Frames that are hard to measure, by unwind data or without. */
#include <alloca.h>
#include <stdlib.h>

#include "steps.h"

#ifndef ALIGNMENT
#define ALIGNMENT 128
#endif

static volatile int one = 1;
static void (*volatile unknown)(void);

FRAME void leaf(void)
{
    one = 1;
}

FRAME void realigned(void)
{
    _Alignas(ALIGNMENT) char block[128];

    ESCAPE(block);
    ESCAPE(alloca(16UL * one));
    unknown();
}

/* Its frame depends on the frame pointer, which the callee must therefore hand back right. */
FRAME void growing(void)
{
    for (int i = 0; i < 2; i++) {
        ESCAPE(alloca(32UL * one));
        realigned();
    }
}

/* Whoever gets its stack pointer wrong finds a return address all the same. */
FRAME void littered(void)
{
    void *volatile litter[40];

    for (int i = 0; i < 40; i++)
        litter[i] = __builtin_return_address(0);
    realigned();
    ESCAPE(litter);
}

FRAME int many_arguments(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
    unknown();
    return a + b + c + d + e + f + g + h + i;
}

/* What follows each call to abort belongs to a frame of another size. */
FRAME int checked(int number)
{
    if (number < 0)
        return 0;
    if (many_arguments(one, 2, 3, 4, 5, 6, 7, 8, one) < number)
        abort();
    unknown();
    if (!one)
        abort();
    return number;
}

FRAME int dispatching(int number)
{
    char local[40] = "";

    ESCAPE(local);
    switch (number) {
    case 0:
        return checked(one) + 1;
    case 1:
        return checked(-one) * 3;
    case 2:
        growing();
        littered();
        return 5;
    case 3:
        leaf();
        return local[0];
    case 4:
        return one;
    default:
        return 0;
    }
}

FRAME int tail_calling(int number)
{
    unknown();
    return dispatching(number);
}

FRAME __attribute__((noreturn)) void never_returning(void)
{
    char local[200];

    ESCAPE(local);
    BREAKPOINT();
    for (int i = 0; i < 6; i++)
        one += !tail_calling(i * one) * 0;
    BREAKPOINT();
    exit(0);
}

int main(void)
{
    unknown = leaf;
    never_returning();
}
