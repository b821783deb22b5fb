/* Replaces one library by another while the profiler is stopped and its ring is full. */
#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "tests/workloads/burn.h"

typedef void plugin_fn(double milliseconds);

static plugin_fn *load(const char *path, void **library)
{
    *library = dlopen(path, RTLD_NOW);
    if (!*library)
        exit(1);
    return (plugin_fn *)dlsym(*library, "plugin_run");
}

static FRAME void before(plugin_fn *run)
{
    run(100);
    NO_TAIL_CALL();
}

static FRAME void after(plugin_fn *run)
{
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        run(1);
}

int main(int argc, char **argv)
{
    void *library;
    plugin_fn *first = load(argv[1], &library);
    cpu_set_t here;

    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    getchar();
    before(first);
    /* Short records take the room that is too small for a sample. */
    for (int i = 0; i < 3000; i++)
        prctl(PR_SET_NAME, "swap");
    dlclose(library);

    plugin_fn *second = load(argv[2], &library);
    puts(first == second ? "swapped in place" : "swapped elsewhere");
    after(second);
    return 0;
}
