/* hard_cases SCENE: waiting of other shapes than contend.c has. It prints what it measured itself.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/pthread/preload/report.h"
#include "agents/runtime/channel.h"
#include "src/base/clock.h"
#include "tests/workloads/burn.h"

static pthread_mutex_t locks[3];
static pthread_barrier_t barrier;
static _Atomic uint64_t waited;

static void in_two_threads(void *(*other)(void *), void *(*own)(void *))
{
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, other, NULL);
    own(NULL);
    pthread_join(thread, NULL);
}

static FRAME void *victim(void *lock)
{
    uint64_t begin = pt_now();

    pthread_mutex_lock(lock);
    waited += pt_now() - begin;
    pthread_mutex_unlock(lock);
    return NULL;
}

/* Holds that never end: two threads in a deadlock, and one that computes. */

static FRAME void *lock_forwards(void *unused)
{
    pthread_mutex_lock(&locks[0]);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&locks[1]);
    return NULL;
}

static FRAME void *lock_backwards(void *unused)
{
    pthread_mutex_lock(&locks[1]);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&locks[0]);
    return NULL;
}

static FRAME void never_let_go(void)
{
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, lock_forwards, NULL);
    pthread_create(&thread, NULL, lock_backwards, NULL);
    pthread_mutex_lock(&locks[2]);
    pthread_create(&thread, NULL, victim, &locks[2]);
    BURN(300);
}

/* Far more waits than can be reported singly. Each runs out at once, and is timed from outside. */

static FRAME void *pester(void *unused)
{
    uint64_t begin = pt_now();

    for (int turn = 0; turn < 100000; turn++)
        pthread_mutex_timedlock(&locks[0], &(struct timespec){-1, 0});
    waited += pt_now() - begin;
    return victim(&locks[0]);
}

static FRAME void *outlast(void *unused)
{
    while (!waited)
        usleep(1000);
    usleep(200000);
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static void storm(void)
{
    pthread_mutex_lock(&locks[0]);
    in_two_threads(pester, outlast);
}

/* One hold, in a child that has closed its descriptors and whose parent has reported before. */

static FRAME void hold_once(void)
{
    pthread_t thread;

    pthread_mutex_lock(&locks[0]);
    pthread_create(&thread, NULL, victim, &locks[0]);
    while (__atomic_load_n(&locks[0].__data.__lock, __ATOMIC_RELAXED) < 2)
        usleep(1000);
    usleep(100000);
    pthread_mutex_unlock(&locks[0]);
    pthread_join(thread, NULL);
}

static FRAME void in_child(void)
{
    closefrom(3);
    hold_once();
    NO_TAIL_CALL();
}

static void forks(void)
{
    hold_once();
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    waited = 0;
    in_child();
}

static void only_in_child(void)
{
    if (fork())
        wait(NULL);
    else
        in_child();
}

/* Two holds, the second below a page of the stack that can no longer be read. */

static FRAME void guarded(void)
{
    size_t page = getpagesize();
    char room[2 * page];
    char *guard = room + (-(size_t)room & (page - 1));

    hold_once();
    mprotect(guard, page, PROT_NONE);
    hold_once();
    mprotect(guard, page, PROT_READ | PROT_WRITE);
}

/* A holder that has to share its CPU with two rivals. */

static atomic_bool released;

static void *rival(void *unused)
{
    while (!released)
        continue;
    return NULL;
}

static FRAME void compute(void)
{
    BURN(100);
}

static FRAME void jostled(void)
{
    pthread_t threads[3];
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    pthread_mutex_lock(&locks[0]);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, i ? rival : victim, &locks[0]);
    compute();
    pthread_mutex_unlock(&locks[0]);
    released = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* A serial phase, which another thread awaits in three ways that involve no holder. */

static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static sem_t news;
static int announced;

static FRAME void at_barrier(void)
{
    pthread_barrier_wait(&barrier);
    NO_TAIL_CALL();
}

static FRAME void at_condition(void)
{
    pthread_mutex_lock(&locks[0]);
    while (!announced)
        pthread_cond_wait(&cond, &locks[0]);
    pthread_mutex_unlock(&locks[0]);
    NO_TAIL_CALL();
}

static FRAME void at_semaphore(void)
{
    sem_wait(&news);
    NO_TAIL_CALL();
}

static FRAME void *await_phases(void *unused)
{
    BURN(100);
    at_barrier();

    uint64_t begin = pt_now();
    at_barrier();
    at_condition();
    at_semaphore();
    waited = pt_now() - begin;
    return NULL;
}

static FRAME void serial_phase(void)
{
    BURN(100);
}

static FRAME void *run_phases(void *unused)
{
    pthread_barrier_wait(&barrier);
    serial_phase();
    pthread_barrier_wait(&barrier);
    serial_phase();
    pthread_mutex_lock(&locks[0]);
    announced = 1;
    pthread_mutex_unlock(&locks[0]);
    pthread_cond_signal(&cond);
    serial_phase();
    sem_post(&news);
    return NULL;
}

static void phases(void)
{
    sem_init(&news, 0, 0);
    in_two_threads(await_phases, run_phases);
}

/* A thread that signals, and then keeps the mutex from the thread that it woke. */

static FRAME void *await_signal(void *unused)
{
    pthread_mutex_lock(&locks[0]);
    pthread_barrier_wait(&barrier);
    while (!announced)
        pthread_cond_wait(&cond, &locks[0]);
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static FRAME void *signal_and_linger(void *unused)
{
    pthread_barrier_wait(&barrier);
    usleep(100000);
    pthread_mutex_lock(&locks[0]);
    announced = 1;

    uint64_t begin = pt_now();
    pthread_cond_signal(&cond);
    usleep(100000);
    waited = pt_now() - begin;
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static void lingers(void)
{
    in_two_threads(await_signal, signal_and_linger);
}

/* A hold that outlasts a timed wait on a condition. Only the part after the limit is a lock wait.
 */

static clockid_t limit_clock;
static uint64_t limit_time;

static FRAME void *time_out(void *unused)
{
    struct timespec limit;

    pthread_mutex_lock(&locks[0]);
    pthread_barrier_wait(&barrier);
    clock_gettime(limit_clock, &limit);
    limit_time = pt_now() + PT_SECOND / 4;
    limit.tv_nsec += PT_SECOND / 4;
    limit.tv_sec += limit.tv_nsec / (long)PT_SECOND;
    limit.tv_nsec %= (long)PT_SECOND;
    if (limit_clock == CLOCK_REALTIME)
        pthread_cond_timedwait(&cond, &locks[0], &limit);
    else
        pthread_cond_clockwait(&cond, &locks[0], limit_clock, &limit);
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static FRAME void *hold_past_limit(void *unused)
{
    pthread_barrier_wait(&barrier);
    while (pthread_mutex_trylock(&locks[0]))
        usleep(1000);
    usleep(400000);
    waited += pt_now() - limit_time;
    pthread_mutex_unlock(&locks[0]);
    return NULL;
}

static void overdue(void)
{
    limit_clock = CLOCK_REALTIME;
    in_two_threads(time_out, hold_past_limit);
    limit_clock = CLOCK_MONOTONIC;
    in_two_threads(time_out, hold_past_limit);
}

/* Reports that make no sense, and then one true hold. */

static uint64_t any_number(void)
{
    return ((uint64_t)random() << 33 ^ (uint64_t)random()) >> random() % 64;
}

static void *send_rubbish(void *unused)
{
    struct pt_channel channel;

    if (!pt_channel_open(&channel, PT_LOCKS_VARIABLE))
        exit(1);
    for (int turn = 0; turn < 5000; turn++) {
        struct pt_lock_site site = {any_number(), any_number(), any_number()};
        struct pt_lock_report report = {
            random() % 6, random() % 8, random() % 2, getpid() + random() % 3,        random() % 4,
            any_number(), site,         any_number(), {any_number(), any_number(), 0}};

        pt_channel_send(&channel,
                        &(struct pt_channel_message){.pid = turn % 50 ? 0 : any_number(),
                                                     .tid = any_number(),
                                                     .bytes = &report,
                                                     .size = sizeof(report) - !(turn % 70)});
    }
    return NULL;
}

static void rubbish(void)
{
    in_two_threads(send_rubbish, send_rubbish);
    hold_once();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"stuck", never_let_go}, {"storm", storm},     {"forks", forks},
                  {"phases", phases},      {"lingers", lingers}, {"rubbish", rubbish},
                  {"jostled", jostled},    {"guarded", guarded}, {"daemon", only_in_child},
                  {"overdue", overdue}};

    for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            printf("waited %lu\n", (unsigned long)waited);
            return 0;
        }
    }
    return 2;
}
