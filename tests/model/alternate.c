/* alternate MILLISECONDS: for so much CPU time, two functions take turns of 100 us on average, and
 * only one of them causes page faults. They run in a thread that starts after the program, half of
 * the time on the first CPU and half on the last, which a hybrid model makes two kinds of core. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define PAGES 64
#define TURNS_PER_LOOK 5 /* at the CPU time, which takes a system call */

static char *pages;
static size_t page_size;

static inline double microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Lengths vary so widely that where one sample lands says nothing about the next. */
static double end_of_turn(void)
{
    return microseconds() + 200 * drand48();
}

#define SPIN_UNTIL(end)                                                                            \
    while (microseconds() < (end))                                                                 \
        for (int i_ = 0; i_ < 1000; i_++)                                                          \
    __asm__ volatile("")

/* One fault a turn is little time in the kernel, which a sampler of user code does not see. */
static FRAME void touch_page(volatile char *page, double end)
{
    *page = 1;
    SPIN_UNTIL(end);
}

static FRAME void compute(double end)
{
    SPIN_UNTIL(end);
}

static char *fresh_page(void)
{
    static size_t used;

    if (used == PAGES) {
        madvise(pages, PAGES * page_size, MADV_DONTNEED);
        used = 0;
    }
    return pages + used++ * page_size;
}

static void alternate_on(int cpu, double milliseconds)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
    for (double end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;) {
        for (int i = 0; i < TURNS_PER_LOOK; i++) {
            char *page = fresh_page();

            touch_page(page, end_of_turn());
            compute(end_of_turn());
        }
    }
}

static void *work(void *milliseconds)
{
    cpu_set_t allowed;
    int first = 0, last = CPU_SETSIZE - 1;

    if (sched_getaffinity(0, sizeof allowed, &allowed))
        exit(1);
    while (!CPU_ISSET(first, &allowed))
        first++;
    while (!CPU_ISSET(last, &allowed))
        last--;
    alternate_on(first, strtod(milliseconds, NULL) / 2);
    alternate_on(last, strtod(milliseconds, NULL) / 2);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t worker;

    page_size = getpagesize();
    pages =
        mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    srand48(getpid());
    return argc != 2 || pages == MAP_FAILED || pthread_create(&worker, NULL, work, argv[1]) ||
           pthread_join(worker, NULL);
}
