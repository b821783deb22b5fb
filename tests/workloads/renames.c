/* Threads that work under several names. Each function runs under its own, but the last
 * under "exe". */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define TURNS 5

static FRAME void load(void)
{
    BURN(30);
}

static FRAME void store(void)
{
    BURN(10);
}

static FRAME void serve(void)
{
    BURN(60);
}

static FRAME void successor(void)
{
    BURN(60);
}

static void *name_and_serve(void *unused)
{
    pthread_setname_np(pthread_self(), "serve");
    serve();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc > 1) {
        successor();
        return 0;
    }
    for (int turn = 0; turn < TURNS; turn++) {
        prctl(PR_SET_NAME, "load");
        load();
        prctl(PR_SET_NAME, "store");
        store();
    }
    pthread_create(&thread, NULL, name_and_serve, NULL);
    pthread_join(thread, NULL);
    return execl("/proc/self/exe", argv[0], "again", NULL);
}
