/* Programs with known profiles for the signal engine. The first argument names one. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define WORKER(name)                                                                               \
    static FRAME void name(double milliseconds)                                                    \
    {                                                                                              \
        BURN(milliseconds);                                                                        \
    }

WORKER(seldom)
WORKER(often)
WORKER(in_thread)
WORKER(in_c11_thread)
WORKER(in_child)
WORKER(in_spawned)
WORKER(beside_own_signals)

/* Prints the CPU time of each kind's calls. */
static void calls(void)
{
    double start = thread_milliseconds();

    for (int i = 0; i < 4; i++)
        seldom(100);

    double middle = thread_milliseconds();
    for (int i = 0; i < 200; i++)
        often(2);
    printf("%f %f\n", middle - start, thread_milliseconds() - middle);
}

static volatile unsigned progress;

static inline __attribute__((always_inline)) void inlined(void)
{
    do
        progress++;
    while (progress % 20000000);
}

/* It needs no prologue, so even its first instruction is of the inlined function. */
static FRAME void physical(void)
{
    inlined();
}

static void call_inlining(void)
{
    for (int i = 0; i < 10; i++)
        physical();
}

static void *block_and_work(void *unused)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, "blocker");
    in_thread(100);
    return NULL;
}

static int c11_work(void *unused)
{
    in_c11_thread(100);
    return 7;
}

static void family(char *self)
{
    pthread_t thread;
    thrd_t c11_thread;
    int result = 0;
    pid_t child;

    closefrom(3);
    pthread_create(&thread, NULL, block_and_work, NULL);
    if (thrd_create(&c11_thread, c11_work, NULL) != thrd_success)
        exit(1);
    pthread_join(thread, NULL);
    thrd_join(c11_thread, &result);
    if (!fork()) {
        in_child(100);
        _exit(0);
    }
    posix_spawn(&child, self, NULL, NULL, (char *[]){self, "spawned", NULL}, environ);
    while (wait(NULL) > 0)
        continue;
    exit(result);
}

static void *work_late(void *unused)
{
    sleep(2); /* until the main thread counts as idle */
    in_thread(60000);
    return NULL;
}

static void leave_work_to_a_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, work_late, NULL);
    pthread_join(thread, NULL);
}

static volatile sig_atomic_t caught;

static void count_signal(int number)
{
    caught++;
}

static sigset_t block(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void *read_signals(void *set)
{
    int fd = signalfd(-1, set, SFD_NONBLOCK);
    struct signalfd_siginfo info;

    for (int i = 0; i < 4; i++) {
        beside_own_signals(10);
        i % 2 ? raise(SIGURG) : kill(getpid(), SIGURG);
        while (read(fd, &info, sizeof(info)) > 0)
            printf("read %u, sent with %d\n", info.ssi_signo, info.ssi_code);
    }
    return NULL;
}

static void read_signals_in_thread(void)
{
    sigset_t set = block(SIGURG);
    pthread_t thread;

    pthread_create(&thread, NULL, read_signals, &set);
    pthread_join(thread, NULL);
}

static void raise_while_blocked(void)
{
    signal(SIGURG, count_signal);

    sigset_t set = block(SIGURG);
    beside_own_signals(40);
    raise(SIGURG);
    printf("caught %d while blocked\n", caught);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void handle_as_standard_c(void)
{
    __sysv_signal(SIGURG, count_signal);
    beside_own_signals(40);
    NO_TAIL_CALL();
}

static void set_tiny_stack(void)
{
    static char room[5120];
    size_t size = 2048;

    while (sigaltstack(&(stack_t){.ss_sp = room, .ss_size = size}, NULL))
        size += 1024;
    beside_own_signals(40);
    NO_TAIL_CALL();
}

static void await_both_signals(void)
{
    sigset_t pending;

    block(SIGURG);
    block(SIGWINCH);
    beside_own_signals(40);
    raise(SIGURG);
    raise(SIGWINCH);
    sigpending(&pending);
    printf("pending: %d %d\n", sigismember(&pending, SIGURG), sigismember(&pending, SIGWINCH));
}

/* Each in a process of its own, which works for 40 ms. */
static void use_signals(void)
{
    static void (*const ways[])(void) = {read_signals_in_thread, raise_while_blocked,
                                         handle_as_standard_c, set_tiny_stack, await_both_signals};

    for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
        sigset_t mask;
        int status;

        if (!fork()) {
            ways[i]();
            sigprocmask(SIG_BLOCK, NULL, &mask);
            printf("caught %d, blocked %d\n", caught, sigismember(&mask, SIGURG));
            exit(0);
        }
        if (wait(&status) < 0 || status)
            exit(1);
    }
}

static FRAME void guard_own_stack(void)
{
    size_t page = getpagesize();
    char room[2 * page];
    char *guard = room + (-(size_t)room & (page - 1));

    seldom(10);
    mprotect(guard, page, PROT_NONE);
    seldom(20);
    mprotect(guard, page, PROT_READ | PROT_WRITE);
    often(20);
    puts("lived");
}

static double lingering;

static void linger(int number)
{
    seldom(lingering);
}

static FRAME void block_in_a_handler(int times, double milliseconds)
{
    struct sigaction action = {.sa_handler = linger};

    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    lingering = milliseconds;
    for (int i = 0; i < times; i++)
        raise(SIGUSR1);
    often(20);
}

static FRAME void touch(int count)
{
    for (int i = 0; i < count; i++) {
        volatile char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        *page = 1;
        munmap((void *)page, 1);
    }
}

#if defined(__x86_64__)
/* Stands in for libc's, as on a CPU that has a shadow stack. */
int arch_prctl(int code, unsigned long *features);
int arch_prctl(int code, unsigned long *features)
{
    *features = getenv("PRETEND_SHADOW_STACK") != NULL;
    return 0;
}
#endif

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";

    if (!strcmp(scene, "calls"))
        calls();
    else if (!strcmp(scene, "inlining"))
        call_inlining();
    else if (!strcmp(scene, "family"))
        family(argv[0]);
    else if (!strcmp(scene, "spawned"))
        in_spawned(100);
    else if (!strcmp(scene, "worker"))
        leave_work_to_a_thread();
    else if (!strcmp(scene, "signals"))
        use_signals();
    else if (!strcmp(scene, "guard"))
        guard_own_stack();
    else if (!strcmp(scene, "blocked"))
        block_in_a_handler(1, 500);
    else if (!strcmp(scene, "often-blocked"))
        block_in_a_handler(40, 0.5);
    else if (!strcmp(scene, "faults"))
        touch(30000);
    else
        return 2;
    return 0;
}
