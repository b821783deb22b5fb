/* Prints how the functions that the pthread agent wraps behave at their edges. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define UNTOUCHED 4242

#define SHOW(call)                                                                                 \
    do {                                                                                           \
        errno = UNTOUCHED;                                                                         \
        int result_ = (call);                                                                      \
        printf("%s = %d, errno %d\n", #call, result_, errno);                                      \
    } while (0)

static const struct timespec past = {1, 0};
static const struct timespec invalid = {1, -1};
static const struct timespec never = {INT32_MAX, 0};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t robust;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static sem_t sem;

struct helper {
    void (*body)(void);
    pthread_t thread;
    atomic_int tid;
};

static void *run_helper(void *data)
{
    struct helper *helper = data;

    helper->tid = gettid();
    helper->body();
    return NULL;
}

static void start(struct helper *helper, void (*body)(void))
{
    *helper = (struct helper){.body = body};
    pthread_create(&helper->thread, NULL, run_helper, helper);
}

static void await_futex_wait(const struct helper *helper)
{
    for (long call = -1; call != SYS_futex; usleep(200)) {
        char line[64];

        snprintf(line, sizeof(line), "/proc/self/task/%d/syscall", helper->tid);
        FILE *file = fopen(line, "r");
        if (file && fgets(line, sizeof(line), file))
            call = strtol(line, NULL, 10);
        if (file)
            fclose(file);
    }
}

static void finish(const struct helper *helper, const char *what)
{
    void *result;

    pthread_join(helper->thread, &result);
    printf("%s: %s\n", what, result == PTHREAD_CANCELED ? "cancelled" : "returned");
}

static void in_thread(void (*body)(void), const char *what)
{
    struct helper helper;

    start(&helper, body);
    finish(&helper, what);
}

static void fail_to_lock(void)
{
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_timedlock(&mutex, &past));
    SHOW(pthread_mutex_timedlock(&mutex, &invalid));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &past));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_rwlock_tryrdlock(&rwlock));
    SHOW(pthread_rwlock_trywrlock(&rwlock));
    SHOW(pthread_rwlock_timedrdlock(&rwlock, &past));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, &past));
    SHOW(pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &past));
    SHOW(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &past));
}

static void lock_errors(void)
{
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_PROCESS_CPUTIME_ID, &never));
    SHOW(pthread_rwlock_timedrdlock(&rwlock, &invalid));
    SHOW(pthread_rwlock_clockwrlock(&rwlock, CLOCK_PROCESS_CPUTIME_ID, &never));
    SHOW(pthread_mutex_timedlock(&mutex, &invalid));
    SHOW(pthread_rwlock_timedwrlock(&rwlock, &past));
    SHOW(pthread_rwlock_rdlock(&rwlock));
    for (int turn = 0; turn < 2; turn++) {
        SHOW(pthread_mutex_lock(&checked));
        SHOW(pthread_mutex_lock(&recursive));
    }
    in_thread(fail_to_lock, "failing to lock");
    for (int turn = 0; turn < 3; turn++)
        SHOW(pthread_mutex_unlock(&recursive));
    SHOW(pthread_cond_timedwait(&cond, &mutex, &past));
    SHOW(pthread_cond_clockwait(&cond, &mutex, CLOCK_MONOTONIC, &invalid));
    SHOW(pthread_mutex_unlock(&mutex));
    SHOW(pthread_mutex_unlock(&checked));
    SHOW(pthread_cond_wait(&cond, &checked));
    SHOW(pthread_rwlock_unlock(&rwlock));
}

static void other_errors(void)
{
    pthread_spinlock_t spin;
    pthread_barrier_t barrier;

    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    SHOW(pthread_spin_lock(&spin));
    SHOW(pthread_spin_trylock(&spin));
    SHOW(pthread_spin_unlock(&spin));
    pthread_barrier_init(&barrier, NULL, 1);
    SHOW(pthread_barrier_wait(&barrier));
    SHOW(pthread_join(pthread_self(), NULL));
    SHOW(sem_trywait(&sem));
    SHOW(sem_timedwait(&sem, &past));
    SHOW(sem_clockwait(&sem, CLOCK_MONOTONIC, &past));
    SHOW(sem_post(&sem));
    SHOW(sem_timedwait(&sem, &invalid));
    SHOW(sem_clockwait(&sem, CLOCK_PROCESS_CPUTIME_ID, &never));
    SHOW(sem_wait(&sem));
}

static void lock_robust(void)
{
    SHOW(pthread_mutex_lock(&robust));
}

static void dead_owner(void)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    in_thread(lock_robust, "dying with a lock");
    lock_robust();
    SHOW(pthread_mutex_unlock(&robust));
    lock_robust();
    in_thread(lock_robust, "locking what is beyond recovery");
}

static void unlock_checked(void *unused)
{
    SHOW(pthread_mutex_unlock(&checked));
}

static void wait_for_condition(void)
{
    pthread_mutex_lock(&checked);
    pthread_cleanup_push(unlock_checked, NULL);
    pthread_cond_wait(&cond, &checked);
    pthread_cleanup_pop(0);
}

static void wait_for_semaphore(void)
{
    SHOW(sem_wait(&sem));
}

static void wait_for_mutex(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void take_free_semaphore_while_cancelled(void)
{
    sem_post(&sem);
    pthread_cancel(pthread_self());
    sem_wait(&sem);
}

static void cancel_in(void (*body)(void), const char *what)
{
    struct helper helper;

    pthread_mutex_lock(&mutex);
    start(&helper, body);
    await_futex_wait(&helper);
    pthread_cancel(helper.thread);
    pthread_mutex_unlock(&mutex);
    finish(&helper, what);
}

static sigjmp_buf way_out;

static void on_signal(int number)
{
    if (number == SIGUSR2)
        siglongjmp(way_out, 1);
}

static void jump_out_and_exit(void)
{
    if (!sigsetjmp(way_out, 1))
        sem_wait(&sem);
    pthread_exit(NULL);
}

static void interrupt(void (*body)(void), int number, const char *what)
{
    struct helper helper;

    sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    start(&helper, body);
    await_futex_wait(&helper);
    pthread_kill(helper.thread, number);
    finish(&helper, what);
}

static void wait_on_another_stack(void)
{
    static char stack[1 << 16];
    ucontext_t caller;
    ucontext_t coroutine;

    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, wait_for_mutex, 0);
    swapcontext(&caller, &coroutine);
}

#ifdef __x86_64__
int old_wait(void *old, pthread_mutex_t *lock, const struct timespec *limit);
__asm__(".symver old_wait, pthread_cond_timedwait@GLIBC_2.2.5");

/* A condition of glibc 2.2 is a pointer to a modern one, which its first wait allocates. */
static void old_condition(void)
{
    void *old[sizeof(pthread_cond_t)] = {0};

    pthread_mutex_lock(&mutex);
    SHOW(old_wait(old, &mutex, &past));
    printf("the old condition is %s\n", (uintptr_t)old[0] > 4096 ? "a pointer" : "overwritten");
    pthread_mutex_unlock(&mutex);
}
#endif

int main(void)
{
    sem_init(&sem, 0, 0);
    lock_errors();
    lock_errors(); /* now that there has been a second thread */
    other_errors();
    dead_owner();
    cancel_in(wait_for_condition, "a condition");
    cancel_in(wait_for_semaphore, "a semaphore");
    cancel_in(wait_for_mutex, "a mutex");
    cancel_in(wait_on_another_stack, "a coroutine");
    interrupt(wait_for_semaphore, SIGUSR1, "an interrupted wait");
    interrupt(jump_out_and_exit, SIGUSR2, "a jump out of a wait");
    in_thread(take_free_semaphore_while_cancelled, "a free semaphore");
#ifdef __x86_64__
    old_condition();
#endif
    printf("the next descriptor is %d\n", dup(0));
    return 0;
}
