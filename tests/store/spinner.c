/* Spins for the milliseconds of CPU time in its argument, and exits with 3. */
#include <stdlib.h>

#include "src/base/clock.h"

__attribute__((noinline)) static void spin_here(void)
{
    for (volatile int turn = 0; turn < 100000; turn++)
        continue;
}

int main(int argc, char **argv)
{
    uint64_t budget = strtoull(argv[argc - 1], NULL, 10) * PT_MILLISECOND;

    while (pt_clock_read(CLOCK_THREAD_CPUTIME_ID) < budget)
        spin_here();
    return 3;
}
