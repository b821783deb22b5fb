/* churn PAUSE_US: a target that never repeats itself. Each round has a new thread, a new stack and
 * a new generated method, which a perf map names. Every fifth has a new process too. */
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOTS 4096
#define SLOT_SIZE 256
#define STEPS 32 /* the addresses that samples can meet in a method */
#define DEPTH 24
#define TURNS 30000
#define ROUNDS_A_PROCESS 5

typedef void method_fn(long turns);

struct round {
    unsigned long number;
    method_fn *method;
};

static volatile unsigned long sink;

/* A loop of dependent additions, in a frame. */
static size_t generate(uint8_t *code)
{
#ifdef __x86_64__
    static const uint8_t head[] = {0x55, 0x48, 0x89, 0xe5}, step[] = {0x48, 0x01, 0xf8};
    static const uint8_t tail[] = {0x48, 0xff, 0xcf, 0x75, (uint8_t) - (3 * STEPS + 5), 0x5d, 0xc3};
#else
    static const uint32_t head[] = {0xa9bf7bfd, 0x910003fd}, step[] = {0x8b000021};
    static const uint32_t tail[] = {0xf1000400, 0x54000001 | (0x80000 - STEPS - 1) << 5, 0xa8c17bfd,
                                    0xd65f03c0};
#endif
    uint8_t *end = mempcpy(code, head, sizeof(head));

    for (int i = 0; i < STEPS; i++)
        end = mempcpy(end, step, sizeof(step));
    end = mempcpy(end, tail, sizeof(tail));
    __builtin___clear_cache((char *)code, (char *)end);
    return end - code;
}

static __attribute__((noinline)) void descend(method_fn *method, uint64_t path, int depth)
{
    if (!depth) {
        method(TURNS);
    } else if (path >> 63) {
        descend(method, path << 1, depth - 1);
        sink++;
    } else {
        descend(method, path << 1, depth - 1);
        sink--;
    }
    sink ^= depth;
}

static void *work(void *user)
{
    const struct round *round = user;
    char name[16];

    snprintf(name, sizeof(name), "job-%u", (unsigned)round->number);
    pthread_setname_np(pthread_self(), name);
    descend(round->method, round->number * UINT64_C(0x9e3779b97f4a7c15), DEPTH);
    return NULL;
}

static void run_process(char *program, unsigned long number)
{
    char argument[32];
    pid_t child;

    snprintf(argument, sizeof(argument), "--request=%lu", number);
    if (!posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){program, argument, NULL},
                     environ))
        waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-')
        return argc != 2;

    uint8_t *arena = mmap(NULL, (size_t)SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    if (arena == MAP_FAILED || !map)
        return 1;

    for (unsigned long number = 0;; number++) {
        uint8_t *code = arena + number % SLOTS * SLOT_SIZE;
        struct round round = {number, (method_fn *)code};
        pthread_t thread;

        fprintf(map, "%lx %zx com.example.Generated%lu.handle\n", (unsigned long)code,
                generate(code), number);
        fflush(map);
        if (!pthread_create(&thread, NULL, work, &round))
            pthread_join(thread, NULL);
        if (number % ROUNDS_A_PROCESS == 0)
            run_process(argv[0], number);
        usleep(strtoul(argv[1], NULL, 10));
    }
}
