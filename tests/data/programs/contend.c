/* Two threads that really contend, or do not: contend neighbours|same|padded|plain|some|tables.
 * Each goes on until both have had their CPU time. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "tests/workloads/burn.h"

#define MILLISECONDS 50
#define LARGE (8 << 20)
#define SMALL 256

struct {
    _Alignas(64) atomic_long hits;
    atomic_long misses;
} stats;

struct {
    _Alignas(64) volatile long hits;
    volatile long misses;
} plain;

struct {
    _Alignas(64) atomic_long hits;
    _Alignas(64) atomic_long misses;
} padded;

uint64_t table[LARGE], small_table[SMALL];
static atomic_int finished;

static FRAME void count(void *counter)
{
    /* GCC enters such a loop by a jump to its test, which is where the samples land. */
    for (volatile int left = 100000; left--;)
        ++*(atomic_long *)counter;
}

/* The samples land where the branch that skips the increment leads too. */
static FRAME void count_some(void *counter)
{
    for (int i = 0; i < 100000; i++) {
        if (__builtin_expect(i & 7, 1))
            ++*(atomic_long *)counter;
    }
}

static FRAME void count_plainly(void *counter)
{
    for (int i = 0; i < 100000; i++)
        ++*(volatile long *)counter;
}

static FRAME void look_up(void *unused)
{
    static uint64_t state = 1;

    for (int i = 0; i < 10000; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        state += table[(state >> 33) % LARGE];
        state += small_table[(state >> 40) % SMALL];
    }
}

struct job {
    void (*step)(void *);
    void *counter;
};

static void *work(void *data)
{
    const struct job *job = data;

    for (double end = thread_milliseconds() + MILLISECONDS; thread_milliseconds() < end;)
        job->step(job->counter);
    for (finished++; finished < 2;)
        job->step(job->counter);
    return NULL;
}

int main(int argc, char **argv)
{
    struct job jobs[2] = {{count, &stats.hits}, {count, &stats.misses}};
    pthread_t other;

    if (!strcmp(argv[1], "tables")) {
        memset(table, 1, sizeof(table));
        memset(small_table, 1, sizeof(small_table));
        finished++;
        return work(&(struct job){look_up, NULL}) != NULL;
    }
    if (!strcmp(argv[1], "same")) {
        jobs[1] = jobs[0];
    } else if (!strcmp(argv[1], "padded")) {
        jobs[0].counter = &padded.hits;
        jobs[1].counter = &padded.misses;
    } else if (!strcmp(argv[1], "some")) {
        jobs[0].step = jobs[1].step = count_some;
    } else if (!strcmp(argv[1], "plain")) {
        jobs[0] = (struct job){count_plainly, (void *)&plain.hits};
        jobs[1] = (struct job){count_plainly, (void *)&plain.misses};
    }
    pthread_create(&other, NULL, work, &jobs[1]);
    work(&jobs[0]);
    return pthread_join(other, NULL);
}
