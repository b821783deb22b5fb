/*
 * Two threads take turns: both run parallel_phase, and then one runs serial_phase while the other
 * waits. At the end it prints the CPU time of the serial phases, for which one core stood idle.
 *
 *   phases SCENE ROUNDS SERIAL_MS [crowd] [alone] [midway] [wall]
 *
 * SCENE is barrier, pool, spin-lock, mutex, openmp, relay, trickle or nap.
 * "crowd" adds threads that wait for nothing that matters, and "alone" leaves out the second
 * thread at a barrier. "midway" says "ready" only just before the first serial phase.
 * With "wall", SERIAL_MS is elapsed time.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define PARALLEL_MS 30
#define PARKED_THREADS 50

static int rounds, serial_ms;
static bool midway, by_wall;
static double serial_total, waited_total;
static _Atomic double parallel_end;

static pthread_barrier_t barrier;
static pthread_spinlock_t spin_lock;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_int started, finished;
static clockid_t helper_clock;

static double wall_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Both threads end it at one moment, however unequal their turns on a busy machine. */
FRAME static void parallel_phase(void)
{
    BURN(5);
    while (wall_milliseconds() < parallel_end)
        BURN(0.1);
}

FRAME static void serial_phase(void)
{
    double start = thread_milliseconds(), end = wall_milliseconds() + serial_ms;

    do {
        BURN(by_wall ? 1 : serial_ms);
    } while (by_wall && wall_milliseconds() < end);
    serial_total += thread_milliseconds() - start;
    parallel_end = wall_milliseconds() + PARALLEL_MS;
}

static void await_go_midway(int round)
{
    if (midway && !round)
        await_go();
}

static void *barrier_helper(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        parallel_phase();

        double start = wall_milliseconds();
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        waited_total += wall_milliseconds() - start;
    }
    return NULL;
}

static void *barrier_leader(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        parallel_phase();
        pthread_barrier_wait(&barrier);
        await_go_midway(round);
        serial_phase();
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void await_count(const atomic_int *count, int least)
{
    pthread_mutex_lock(&mutex);
    while (*count < least)
        pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
}

static void raise_count(atomic_int *count)
{
    pthread_mutex_lock(&mutex);
    ++*count;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void *pool_helper(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        parallel_phase();
        raise_count(&finished);
        await_count(&started, round + 1);
    }
    return NULL;
}

static void *pool_leader(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        parallel_phase();
        await_count(&finished, round + 1);
        serial_phase();
        raise_count(&started);
    }
    return NULL;
}

static void *spin_helper(void *unused)
{
    pthread_getcpuclockid(pthread_self(), &helper_clock);
    await_count(&started, 1);
    raise_count(&finished);
    pthread_spin_lock(&spin_lock);
    pthread_spin_unlock(&spin_lock);
    return NULL;
}

static void *spin_leader(void *unused)
{
    pthread_spin_lock(&spin_lock);
    raise_count(&started);
    await_count(&finished, 1);
    /* On a busy machine the helper may take a while to get as far as spinning. */
    for (struct timespec used = {0}; !used.tv_sec && used.tv_nsec < 4000000; sched_yield())
        clock_gettime(helper_clock, &used);
    for (int round = 0; round < rounds; round++)
        serial_phase();
    pthread_spin_unlock(&spin_lock);
    return NULL;
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

/* It does no work at all before it waits. */
static void *mutex_helper(void *unused)
{
    await_count(&started, 1);
    pthread_mutex_lock(&held);
    pthread_mutex_unlock(&held);
    return NULL;
}

static void *mutex_leader(void *unused)
{
    pthread_mutex_lock(&held);
    raise_count(&started);
    while (__atomic_load_n(&held.__data.__lock, __ATOMIC_RELAXED) < 2)
        usleep(1000);
    await_go_midway(0);
    serial_phase();
    pthread_mutex_unlock(&held);
    return NULL;
}

/* In a trickle, the helper has less to do than many a timer thread. */
static void *trickle_helper(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        await_count(&started, round + 1);
        for (double end = thread_milliseconds() + 0.35; thread_milliseconds() < end;)
            continue;
    }
    return NULL;
}

static void *trickle_leader(void *unused)
{
    for (int round = 0; round < rounds; round++) {
        usleep(25000);
        serial_phase();
        raise_count(&started);
    }
    return NULL;
}

static void nap(void)
{
    struct timespec end;

    BURN(10);
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec++;
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&changed, &mutex, &end);
}

/* In a relay, each thread wakes the other and then waits, so that one of them can always run. */
static void *relay_helper(void *unused)
{
    BURN(5);
    for (int round = 0; round < rounds; round++) {
        await_count(&started, round + 1);
        raise_count(&finished);
    }
    return NULL;
}

static void *relay_leader(void *unused)
{
    double start = wall_milliseconds();

    BURN(5);
    for (int round = 0; round < rounds; round++) {
        raise_count(&started);
        await_count(&finished, round + 1);
    }
    waited_total = wall_milliseconds() - start;
    return NULL;
}

static void run_openmp(void)
{
    for (int round = 0; round < rounds; round++) {
#pragma omp parallel num_threads(2)
        parallel_phase();
        await_go_midway(round);
        serial_phase();
    }
}

static void *park(void *unused)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    static pthread_mutex_t its_mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&its_mutex);
    for (;;)
        pthread_cond_wait(&never, &its_mutex);
    return NULL;
}

/* It works first, so that only its being in I/O can keep it out of the count. */
static void *read_for_ever(void *reading)
{
    int ends[2];
    char byte;

    BURN(10);
    raise_count(reading);
    if (pipe(ends) || read(ends[0], &byte, 1))
        abort();
    return NULL;
}

static pthread_t start_thread(void *(*run)(void *), void *argument, const char *name)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, run, argument))
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

static void gather_crowd(void)
{
    static atomic_int reading;

    for (int i = 0; i < PARKED_THREADS; i++)
        start_thread(park, NULL, "parked");
    start_thread(read_for_ever, &reading, "reader");
    BURN(10); /* likewise for main, which will be in a join */
    await_count(&reading, 1);
}

static void run_pair(void *(*leader)(void *), void *(*helper)(void *), bool alone)
{
    pthread_t leading = start_thread(leader, NULL, "leader");
    pthread_t helping = alone ? leading : start_thread(helper, NULL, "helper");

    pthread_join(leading, NULL);
    if (!alone)
        pthread_join(helping, NULL);
}

static bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;

    bool alone = has_word(argv, "alone");
    rounds = atoi(argv[2]);
    serial_ms = atoi(argv[3]);
    midway = has_word(argv, "midway");
    by_wall = has_word(argv, "wall");
    pthread_barrier_init(&barrier, NULL, alone ? 1 : 2);
    pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
    if (has_word(argv, "undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    else if (!midway)
        await_go();
    if (has_word(argv, "crowd"))
        gather_crowd();
    parallel_end = wall_milliseconds() + PARALLEL_MS;
    if (has_word(argv, "openmp"))
        run_openmp();
    else if (has_word(argv, "pool"))
        run_pair(pool_leader, pool_helper, false);
    else if (has_word(argv, "mutex"))
        run_pair(mutex_leader, mutex_helper, false);
    else if (has_word(argv, "trickle"))
        run_pair(trickle_leader, trickle_helper, false);
    else if (has_word(argv, "nap"))
        nap();
    else if (has_word(argv, "relay"))
        run_pair(relay_leader, relay_helper, false);
    else if (has_word(argv, "spin-lock"))
        run_pair(spin_leader, spin_helper, false);
    else
        run_pair(barrier_leader, barrier_helper, alone);
    printf("serial %.3f\nwaited %.3f\n", serial_total, waited_total);
    return 0;
}
