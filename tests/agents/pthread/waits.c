/*
 * waits SCENE: ways of waiting that only a view from the kernel has to tell apart. It says "ready",
 * waits for a line or the end of stdin, and prints "NAME NUMBER" for what it measured.
 */
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/workloads/burn.h"

#define EXCHANGES 30000
#define UNEVEN_EXCHANGES 1200
#define BRIEF_HOLDS 6000

#define TIMED(sum, call)                                                                           \
    do {                                                                                           \
        uint64_t begin_ = pt_now();                                                                \
        call;                                                                                      \
        (sum) += pt_now() - begin_;                                                                \
    } while (0)

#define THREAD(name, body)                                                                         \
    static FRAME void *name(void *unused)                                                          \
    {                                                                                              \
        body;                                                                                      \
        return NULL;                                                                               \
    }

pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t condition_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t there, back;

static pthread_t begin(void *(*function)(void *))
{
    pthread_t thread;

    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

static void tell(const char *name, uint64_t number)
{
    printf("%s %lu\n", name, (unsigned long)number);
}

THREAD(in_lock, pthread_mutex_lock(&the_lock))
THREAD(in_condition, pthread_mutex_lock(&condition_lock);
       pthread_cond_wait(&condition, &condition_lock))
/* The second time, it waits for the value 2, as a contended mutex does. */
THREAD(in_barrier, pthread_barrier_wait(&barrier); pthread_barrier_wait(&barrier))
THREAD(in_semaphore, sem_wait(&there))
THREAD(in_join, pthread_join(begin(in_semaphore), NULL))
THREAD(in_sleep, sleep(1000))

/* Everything is blocked before "ready", and the lock is never released. */
static FRAME void stuck(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_mutex_lock(&the_lock);
    begin(in_lock);
    begin(in_condition);
    begin(in_barrier);
    begin(in_join);
    begin(in_sleep);
    pthread_barrier_wait(&barrier);
    await_go();
    NO_TAIL_CALL();
}

static uint64_t often_time, seldom_time;

/* Their frames are alike, so they block at one instruction with one stack pointer. */
static FRAME void often(void)
{
    TIMED(often_time, sem_wait(&back));
}

static FRAME void seldom(void)
{
    TIMED(seldom_time, sem_wait(&back));
}

static bool is_slow(int exchange)
{
    return exchange % 1000 == 999;
}

static FRAME void *answer(void *unused)
{
    for (int exchange = 0; exchange < EXCHANGES; exchange++) {
        sem_wait(&there);
        if (is_slow(exchange))
            usleep(5000);
        sem_post(&back);
    }
    return NULL;
}

/* Switches as fast as it can. */
static inline __attribute__((always_inline)) void flood_from(void (*usual)(void),
                                                             void (*rare)(void))
{
    await_go();

    pthread_t partner = begin(answer);
    for (int exchange = 0; exchange < EXCHANGES; exchange++) {
        sem_post(&there);
        if (is_slow(exchange))
            rare();
        else
            usual();
    }
    pthread_join(partner, NULL);
    tell("seldom", seldom_time);
    tell("often", often_time);
}

static FRAME void flood(void)
{
    flood_from(often, seldom);
    NO_TAIL_CALL();
}

/* Its frame hides its callers from a look at the top of the stack. */
static FRAME void wait_at_depth(void)
{
    volatile char room[1024];

    room[0] = 0;
    sem_wait(&back);
    room[1] = room[0];
}

static FRAME void hasty(void)
{
    TIMED(often_time, wait_at_depth());
}

static FRAME void patient(void)
{
    TIMED(seldom_time, wait_at_depth());
}

static FRAME void *answer_unevenly(void *unused)
{
    for (int exchange = 0; exchange < UNEVEN_EXCHANGES; exchange++) {
        sem_wait(&there);
        usleep(exchange % 2 ? 500 : 1);
        sem_post(&back);
    }
    return NULL;
}

/* Two callers block equally often, and more often than stacks are taken. */
static FRAME void alike(void)
{
    await_go();

    pthread_t partner = begin(answer_unevenly);
    for (int exchange = 0; exchange < UNEVEN_EXCHANGES; exchange++) {
        sem_post(&there);
        (exchange % 2 ? patient : hasty)();
    }
    pthread_join(partner, NULL);
    tell("hasty", often_time);
}

/* Another such frame, so that the callers differ several pages from the top. */
static FRAME void wait_far_down(void)
{
    volatile char room[20000];

    room[0] = 0;
    wait_at_depth();
    room[1] = room[0];
}

static FRAME void often_far_up(void)
{
    TIMED(often_time, wait_far_down());
}

static FRAME void seldom_far_up(void)
{
    TIMED(seldom_time, wait_far_down());
}

static FRAME void deep_flood(void)
{
    flood_from(often_far_up, seldom_far_up);
    NO_TAIL_CALL();
}

static struct contest {
    pthread_mutex_t *lock;
    _Atomic uint64_t waited;
    atomic_bool done;
} * contest;

static FRAME void pass_until_done(void)
{
    for (; !contest->done; usleep(50)) {
        TIMED(contest->waited, pthread_mutex_lock(contest->lock));
        pthread_mutex_unlock(contest->lock);
    }
}

THREAD(passer, pass_until_done())

static FRAME void spin(uint64_t length)
{
    for (uint64_t end = pt_now() + length; pt_now() < end;)
        for (int turn = 0; turn < 2000; turn++)
            __asm__ volatile("");
}

static FRAME void hold_briefly(void)
{
    TIMED(contest->waited, pthread_mutex_lock(contest->lock));
    spin(100 * PT_MICROSECOND);
    pthread_mutex_unlock(contest->lock);
    NO_TAIL_CALL();
}

/* Nine holds in ten contain no CPU sample. */
static FRAME void brief(void)
{
    contest->lock = &the_lock;
    await_go();

    pthread_t passers[] = {begin(passer), begin(passer)};
    for (int round = 0; round < BRIEF_HOLDS; round++) {
        hold_briefly();
        spin(30 * PT_MICROSECOND);
    }
    contest->done = true;
    pthread_join(passers[0], NULL);
    pthread_join(passers[1], NULL);
    tell("waited", contest->waited);
}

static void *shared_memory(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static FRAME void hold_in_child(void)
{
    TIMED(contest->waited, pthread_mutex_lock(contest->lock));
    usleep(8000);
    pthread_mutex_unlock(contest->lock);
    usleep(1000);
    NO_TAIL_CALL();
}

/* One child holds a robust mutex, for which the parent and another child wait. */
static FRAME void forked(void)
{
    pthread_mutexattr_t kind;

    contest->lock = shared_memory(sizeof(pthread_mutex_t));
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(contest->lock, &kind);
    await_go();
    if (fork() == 0) {
        /* On Armv8.0 the kernel cannot read a child's stack until the child has touched it. */
        backtrace((void *[16]){0}, 16);
        for (int round = 0; round < 30; round++)
            hold_in_child();
        contest->done = true;
        _exit(0);
    }

    bool is_parent = fork() != 0;
    pass_until_done();
    if (!is_parent)
        _exit(0);
    while (wait(NULL) > 0)
        continue;
    tell("waited", contest->waited);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"stuck", stuck}, {"flood", flood}, {"deep-flood", deep_flood},
                  {"alike", alike}, {"brief", brief}, {"forked", forked}};

    contest = shared_memory(sizeof(*contest));
    sem_init(&there, 0, 0);
    sem_init(&back, 0, 0);
    for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
