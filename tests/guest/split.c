/* Usage: split TURNS [THREADS]. Works, and then has each thread in turn do the same. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/guest/spin.h"

static void *late_thread(void *turns)
{
    work(*(uint64_t *)turns);
    return NULL;
}

int main(int argc, char **argv)
{
    uint64_t turns = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;

    work(turns);
    for (long left = argc > 2 ? strtol(argv[2], NULL, 10) : 0; left > 0; left--) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, late_thread, &turns) || pthread_join(thread, NULL))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
