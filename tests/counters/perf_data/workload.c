/* Two threads that compute and fault pages in, through known callers. */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUNDS 25
#define STEPS 1000000
#define PAGES 100

static volatile uint64_t result;
static volatile size_t watched;

__attribute__((noinline, noclone)) static void spin(int steps)
{
    for (int step = 0; step < steps; step++)
        result = result * 31 + step;
}

__attribute__((noinline)) static void heavy(void)
{
    spin(3 * STEPS);
}

__attribute__((noinline)) static void light(void)
{
    spin(STEPS);
}

__attribute__((noinline)) static void touch(void)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        _exit(1);
    for (size_t index = 0; index < PAGES; index++) {
        memory[index * page] = 1;
        watched = index;
    }
    munmap(memory, PAGES * page);
}

__attribute__((noinline)) static void *work(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        heavy();
        light();
        touch();
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, work, NULL) != 0)
        return 1;
    pthread_join(thread, NULL);
    work(NULL);
    return 0;
}
