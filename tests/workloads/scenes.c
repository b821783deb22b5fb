/* Small programs with known profiles. The first argument names one. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

static FRAME void leaf(double milliseconds)
{
    BURN(milliseconds);
}

#define CALLER(name, milliseconds)                                                                 \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        leaf(milliseconds);                                                                        \
        NO_TAIL_CALL();                                                                            \
    }

CALLER(sixty, 300)
CALLER(thirty, 150)
CALLER(ten, 50)

static void *split_thread(void *unused)
{
    sixty();
    thirty();
    ten();
    return NULL;
}

static int split(char **arguments)
{
    pthread_t threads[2];

    await_go();
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, split_thread, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int brief(char **arguments)
{
    await_go();
    thirty();
    puts("done");
    return 0;
}

static int endless(char **arguments)
{
    prctl(PR_SET_NAME, arguments[0] ?: "endless");
    puts("ready");
    fflush(stdout);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0;)
        ten();
    puts("done");
    return 0;
}

/* A child from before the attach, which then becomes another program. */
static int family(char **arguments)
{
    if (fork())
        return wait(NULL) < 0;
    await_go();
    sixty();
    execv(arguments[0], arguments);
    return 1;
}

static void *outlive_main(void *unused)
{
    await_go();
    thirty();
    return NULL;
}

static int orphaned(char **arguments)
{
    pthread_t thread;

    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}

/* Prints where each library's function was. */
static int plugins(char **arguments)
{
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        void (*run)(double) = library ? (void (*)(double))dlsym(library, "plugin_run") : NULL;

        if (!run)
            return 1;
        printf("%p\n", (void *)run);
        run(i ? 100 : 300);
        dlclose(library);
    }
    return 0;
}

static int system_calls(char **arguments)
{
    static char bytes[1 << 20];
    int zeroes = open("/dev/zero", O_RDONLY);

    while (thread_milliseconds() < 300) {
        if (read(zeroes, bytes, sizeof(bytes)) < 0)
            return 1;
    }
    return 0;
}

static volatile long watched;

static FRAME void write_often(void)
{
    for (int i = 0; i < 30000; i++)
        watched = i; /* the frequent write */
}

static FRAME void write_seldom(void)
{
    for (int i = 0; i < 10000; i++)
        watched = -i;
}

#define TOUCHER(name, pages)                                                                       \
    static FRAME void name(char *memory)                                                           \
    {                                                                                              \
        for (long page = 0; page < (pages); page++)                                                \
            ((volatile char *)memory)[page * getpagesize()] = 1;                                   \
    }

TOUCHER(fault_often, 30000)
TOUCHER(fault_seldom, 10000)

static int counted(char **arguments)
{
    size_t page = getpagesize();
    char *memory =
        mmap(NULL, 40000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cpu_set_t one_cpu;

    /* A period is counted per CPU, so moving between them would add to the error. */
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
    madvise(memory, 40000 * page, MADV_NOHUGEPAGE);
    printf("%p ", (void *)&watched);
    await_go();
    write_often();
    fault_seldom(memory);
    write_seldom();
    fault_often(memory + 10000 * page);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*play)(char **arguments);
    } scenes[] = {{"split", split},
                  {"brief", brief},
                  {"endless", endless},
                  {"family", family},
                  {"orphaned", orphaned},
                  {"plugins", plugins},
                  {"system-calls", system_calls},
                  {"counted", counted}};

    for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0)
            exit(scenes[i].play(argv + 2));
    }
    return 2;
}
