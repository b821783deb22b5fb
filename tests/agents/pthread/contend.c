/*
 * contend SCENE [ROUNDS]: a slow thread holds a lock for a long time, ROUNDS times, while quick
 * ones queue for it and do unrelated work in between. It says "ready", waits for a line or the end
 * of stdin, and at last prints "LOCK NANOSECONDS" for each lock: the waiting that it measured.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/workloads/burn.h"

#define QUICK_THREADS 3
#define HOLD (8 * PT_MILLISECOND)
#define REST_MICROSECONDS 1500

pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t nested_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_spinlock_t spin_lock;
sem_t permit;

struct account {
    const char *name;
    _Atomic uint64_t waited;
};

static struct account first = {.name = "first_lock"}, second = {.name = "second_lock"},
                      shared = {.name = "shared_lock"}, spin = {.name = "spin_lock"},
                      permits = {.name = "permit"}, nested = {.name = "nested_lock"};

#define TIMED(account, call)                                                                       \
    do {                                                                                           \
        uint64_t begin_ = pt_now();                                                                \
        call;                                                                                      \
        (account).waited += pt_now() - begin_;                                                     \
    } while (0)

#define WORK(length)                                                                               \
    for (uint64_t end_ = pt_now() + (length); pt_now() < end_;)                                    \
        for (int turn_ = 0; turn_ < 20000; turn_++)                                                \
    __asm__ volatile("")

static struct timespec in_a_while(clockid_t clock, uint64_t length)
{
    uint64_t time = pt_clock_read(clock) + length;

    return (struct timespec){(time_t)(time / PT_SECOND), (long)(time % PT_SECOND)};
}

static FRAME void compute(void)
{
    WORK(HOLD);
}

static FRAME void doze(void)
{
    usleep(HOLD / PT_MICROSECOND);
}

static FRAME void unrelated_work(void)
{
    WORK(100 * PT_MICROSECOND);
}

#define TURN(name, account, take, body, give)                                                      \
    static FRAME void name(void)                                                                   \
    {                                                                                              \
        TIMED(account, take);                                                                      \
        body;                                                                                      \
        give;                                                                                      \
        NO_TAIL_CALL();                                                                            \
    }
#define MUTEX_TURN(name, account, mutex, body)                                                     \
    TURN(name, account, pthread_mutex_lock(&(mutex)), body, pthread_mutex_unlock(&(mutex)))

MUTEX_TURN(hold_computing, first, first_lock, compute())
MUTEX_TURN(hold_sleeping, first, first_lock, doze())
MUTEX_TURN(hold_second, second, second_lock, doze())
MUTEX_TURN(pass_first, first, first_lock, )
MUTEX_TURN(pass_second, second, second_lock, )
MUTEX_TURN(pass_nested, nested, nested_lock, )
MUTEX_TURN(hold_nesting, nested, nested_lock, pass_nested(); doze(); pass_nested())
TURN(hold_writing, shared, pthread_rwlock_wrlock(&shared_lock), doze(),
     pthread_rwlock_unlock(&shared_lock))
TURN(hold_reading, shared, pthread_rwlock_rdlock(&shared_lock), doze(),
     pthread_rwlock_unlock(&shared_lock))
TURN(pass_writing, shared, pthread_rwlock_wrlock(&shared_lock), ,
     pthread_rwlock_unlock(&shared_lock))
TURN(pass_reading, shared, pthread_rwlock_rdlock(&shared_lock), ,
     pthread_rwlock_unlock(&shared_lock))
TURN(hold_spin, spin, pthread_spin_lock(&spin_lock), doze(), pthread_spin_unlock(&spin_lock))
TURN(pass_spin, spin, pthread_spin_lock(&spin_lock), , pthread_spin_unlock(&spin_lock))
TURN(hold_permit, permits, sem_wait(&permit), doze(), sem_post(&permit))
TURN(pass_permit, permits, sem_wait(&permit), , sem_post(&permit))

/* The frames of these two are gone by the time that the lock is released. */
static FRAME int hold_tail_calling(void)
{
    TIMED(first, pthread_mutex_lock(&first_lock));
    compute();
    return pthread_mutex_unlock(&first_lock);
}

static FRAME int hold_sleeping_tail_calling(void)
{
    TIMED(first, pthread_mutex_lock(&first_lock));
    doze();
    return pthread_mutex_unlock(&first_lock);
}

static FRAME void call_tail_caller(void)
{
    hold_tail_calling();
    NO_TAIL_CALL();
}

static FRAME void call_sleeping_tail_caller(void)
{
    hold_sleeping_tail_calling();
    NO_TAIL_CALL();
}

static FRAME void hold_tried(void)
{
    while (pthread_mutex_trylock(&first_lock))
        usleep(100);
    doze();
    pthread_mutex_unlock(&first_lock);
    NO_TAIL_CALL();
}

/* Most of these waits run out. */
static FRAME void pass_impatiently(void)
{
    struct timespec limit = in_a_while(CLOCK_REALTIME, HOLD / 4);
    int failure;

    TIMED(first, failure = pthread_mutex_timedlock(&first_lock, &limit));
    limit = in_a_while(CLOCK_MONOTONIC, HOLD / 4);
    if (failure)
        TIMED(first, failure = pthread_mutex_clocklock(&first_lock, CLOCK_MONOTONIC, &limit));
    if (!failure)
        pthread_mutex_unlock(&first_lock);
    NO_TAIL_CALL();
}

struct team {
    void (*slow)(void);
    void (*quick)(void);
    atomic_bool done;
};

static struct scene {
    const char *name;
    struct team teams[2];
} scenes[] = {
    {"computes", {{hold_computing, pass_first, 0}}},
    {"sleeps", {{hold_sleeping, pass_first, 0}}},
    {"tail-calls", {{call_tail_caller, pass_first, 0}}},
    {"sleeps-and-tail-calls", {{call_sleeping_tail_caller, pass_first, 0}}},
    {"two-locks", {{hold_computing, pass_first, 0}, {hold_second, pass_second, 0}}},
    {"nests", {{hold_nesting, pass_nested, 0}}},
    {"writes", {{hold_writing, pass_reading, 0}}},
    {"reads", {{hold_reading, pass_writing, 0}}},
    {"spins", {{hold_spin, pass_spin, 0}}},
    {"permits", {{hold_permit, pass_permit, 0}}},
    {"times-out", {{hold_tried, pass_impatiently, 0}}},
};

static long rounds = 40;

static FRAME void *slow_thread(void *data)
{
    struct team *team = data;

    pthread_setname_np(pthread_self(), "slow");
    for (long round = 0; round < rounds; round++) {
        team->slow();
        usleep(REST_MICROSECONDS);
    }
    team->done = 1;
    return NULL;
}

static FRAME void *quick_thread(void *data)
{
    struct team *team = data;

    pthread_setname_np(pthread_self(), "quick");
    while (!team->done) {
        team->quick();
        unrelated_work();
        usleep(200);
    }
    return NULL;
}

static void play(struct scene *scene)
{
    pthread_t threads[2 * (1 + QUICK_THREADS)];
    int count = 0;
    /* Several spinners would take the CPU from one another, even from one that has the lock. */
    int quick_threads = scene->teams[0].quick == pass_spin ? 1 : QUICK_THREADS;

    for (struct team *team = scene->teams; team < scene->teams + 2 && team->slow; team++) {
        for (int i = 0; i <= quick_threads; i++)
            pthread_create(&threads[count++], NULL, i ? quick_thread : slow_thread, team);
    }
    while (count)
        pthread_join(threads[--count], NULL);
}

int main(int argc, char **argv)
{
    struct scene *scene = scenes;
    struct scene *end = scenes + sizeof(scenes) / sizeof(*scenes);

    while (argc > 1 && scene < end && strcmp(scene->name, argv[1]) != 0)
        scene++;
    if (argc < 2 || scene == end)
        return 2;
    if (argc > 2)
        rounds = strtol(argv[2], NULL, 10);
    pthread_spin_init(&spin_lock, PTHREAD_PROCESS_PRIVATE);
    sem_init(&permit, 0, 1);

    await_go();
    play(scene);
    for (struct account **next =
             (struct account *[]){&first, &second, &shared, &spin, &permits, &nested, NULL};
         *next; next++)
        printf("%s %lu\n", (*next)->name, (unsigned long)(*next)->waited);
    return 0;
}
