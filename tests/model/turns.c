/* turns MICROSECONDS MILLISECONDS: two functions take turns of about that length on average, for so
 * much CPU time, half of it on the first CPU and half on the last. Without arguments, it prints the
 * addresses of the second function, for PMU_MODEL_CODE. */
#include <sched.h>
#include <stdlib.h>

#include "tests/workloads/burn.h"

#define TRIAL_STEPS 2000000

extern const char second_start[] __asm__("__start_second"), second_end[] __asm__("__stop_second");

/* A chain of multiplications takes the same time wherever its code lies. */
#define WORK(steps)                                                                                \
    for (unsigned long step = 0, product = 3; step < (steps); step++, product *= product)          \
    __asm__ volatile("" : "+r"(product))

static FRAME void first_function(unsigned long steps)
{
    WORK(steps);
}

static FRAME __attribute__((section("second"))) void second_function(unsigned long steps)
{
    WORK(steps);
}

static FRAME double steps_per_microsecond(void)
{
    double start = thread_milliseconds();

    WORK(TRIAL_STEPS);
    return TRIAL_STEPS / (1000 * (thread_milliseconds() - start));
}

static void take_turns_on(int cpu, double steps, double milliseconds)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
    for (double end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;) {
        /* Lengths vary, so that turns cannot keep step with samples. */
        unsigned long length = (unsigned long)(steps * (0.5 + drand48()));

        first_function(length);
        second_function(length);
    }
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    int first = 0, last = CPU_SETSIZE - 1;

    if (argc != 3)
        return printf("%p-%p", (void *)second_start, (void *)second_end) < 0;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return 1;
    while (!CPU_ISSET(first, &allowed))
        first++;
    while (!CPU_ISSET(last, &allowed))
        last--;

    double steps = strtod(argv[1], NULL) * steps_per_microsecond();
    take_turns_on(first, steps, strtod(argv[2], NULL) / 2);
    take_turns_on(last, steps, strtod(argv[2], NULL) / 2);
    return 0;
}
