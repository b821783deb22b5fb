/* Compiled three times, with -DUNIT=0 to 2. Each unit has a step() of its own. */
#include "shared.h"

#ifndef UNIT
#define UNIT 0
#endif

void one(void);
void two(void);

#if UNIT == 0
static INLINED void step(void)
{
    MARK("step-0");
}

int main(void)
{
    step();
    from_header("header-0");
    one();
    two();
    return await_end();
}
#elif UNIT == 1
static INLINED void step(void)
{
    MARK("step-1");
}

APART void one(void)
{
    step();
    from_header("header-1");
}
#else
APART static void step(void)
{
    MARK("step-2");
}

APART void two(void)
{
    void (*volatile by_pointer)(const char *) = from_header;

    step();
    by_pointer("header-apart");
    MARK("two");
}
#endif
