/* A program that is large in one way, and has the same small size in the others.
 *
 *   sized samples N            computes for N milliseconds
 *   sized threads N            N threads, of 2 ms each
 *   sized modules N FOLDER     2 ms in each of FOLDER/0.so to FOLDER/N-1.so, copies of this file
 *   sized contexts N           for N milliseconds, in stacks that nearly never repeat
 *   sized methods N            announces N generated methods in a perf map, and runs some
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define METHOD_SIZE 16

void *compute(void *milliseconds);

FRAME void *compute(void *milliseconds)
{
    BURN((long)milliseconds);
    return NULL;
}

static int in_threads(long count)
{
    for (pthread_t thread; count > 0; count--) {
        if (pthread_create(&thread, NULL, compute, (void *)2) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}

static int in_modules(long count, const char *folder)
{
    for (long i = 0; i < count; i++) {
        char path[4096];

        snprintf(path, sizeof(path), "%s/%ld.so", folder, i);
        void *module = dlopen(path, RTLD_NOW);
        if (!module)
            return 1;
        ((void *(*)(void *))dlsym(module, "compute"))((void *)2);
    }
    return 0;
}

static void wander(uint64_t route, int depth);

#define WAY(name)                                                                                  \
    FRAME static void name(uint64_t route, int depth)                                              \
    {                                                                                              \
        wander(route >> 2, depth - 1);                                                             \
        NO_TAIL_CALL();                                                                            \
    }
WAY(north)
WAY(east)
WAY(south)
WAY(west)

static void wander(uint64_t route, int depth)
{
    static void (*const ways[])(uint64_t, int) = {north, east, south, west};

    if (depth > 0)
        ways[route & 3](route, depth);
    for (int turn = 0; depth == 0 && turn < 20000; turn++)
        __asm__ volatile("");
}

static int in_contexts(long milliseconds)
{
    for (uint64_t route = 1; thread_milliseconds() < (double)milliseconds;) {
        route = route * UINT64_C(6364136223846793005) + 1;
        wander(route >> 16, 24);
    }
    return 0;
}

static int in_methods(long count)
{
#ifdef __x86_64__
    static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, count * METHOD_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = code == MAP_FAILED ? NULL : fopen(path, "wx");
    if (!map)
        return 1;
    for (long i = 0; i < count; i++) {
        memcpy(code + i * METHOD_SIZE, count_down, sizeof(count_down));
        fprintf(map, "%p %x Generated.method%ld\n", code + i * METHOD_SIZE, METHOD_SIZE, i);
    }
    fclose(map);
    __builtin___clear_cache(code, code + count * METHOD_SIZE);
    for (long i = 0; i < count; i++)
        ((void (*)(long))(code + i * METHOD_SIZE))(30000);
    puts(path);
    return 0;
}

int main(int argc, char **argv)
{
    long size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

    if (size > 0 && strcmp(argv[1], "samples") == 0)
        return compute((void *)size) != NULL;
    if (size > 0 && strcmp(argv[1], "threads") == 0)
        return in_threads(size);
    if (size > 0 && strcmp(argv[1], "modules") == 0 && argc > 3)
        return in_modules(size, argv[3]);
    if (size > 0 && strcmp(argv[1], "contexts") == 0)
        return in_contexts(size);
    if (size > 0 && strcmp(argv[1], "methods") == 0)
        return in_methods(size);
    fputs("usage: sized samples|threads|modules|contexts|methods N [FOLDER]\n", stderr);
    return 2;
}
