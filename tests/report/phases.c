/* Spends its time in three functions. The argument multiplies the work of varying(). */
#include <stdlib.h>

#define ROUNDS 100
#define STEPS 400000

static volatile unsigned long sink;

/* A chain of multiplications, whose pace depends little on what else the machine does. */
static inline __attribute__((always_inline)) unsigned long churn(unsigned long value, long steps)
{
    while (steps--)
        value = value * value + 7;
    return value;
}

__attribute__((noinline)) static void large(void)
{
    sink = churn(sink, 3L * STEPS);
}

__attribute__((noinline)) static void small(void)
{
    sink = churn(sink, STEPS);
}

__attribute__((noinline)) static void varying(double factor)
{
    sink = churn(sink, factor * STEPS);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < ROUNDS; round++) {
        large();
        small();
        varying(argc > 1 ? strtod(argv[1], NULL) : 1);
    }
    return 0;
}
