/* Spins for the milliseconds of CPU time in its last argument, and exits with 3. With another
 * argument before that one, it sleeps for ever instead. */
#include <stdlib.h>
#include <unistd.h>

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
    if (argc > 2)
        pause();
    return 3;
}
