/*
 * A program to sample, with known answers. Its arguments are a script, and each word is an action:
 * NAME or NAME=VALUE. "threads=N ... end" runs what it encloses on N new threads, "children=N" in N
 * new processes, and "repeat=N" N times. "exec=PATH" passes the rest of the script on.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/clock.h"

static volatile long watched[32];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t gate_opened = PTHREAD_COND_INITIALIZER;
static pthread_cond_t all_ended = PTHREAD_COND_INITIALIZER;
static bool gate_is_open;
static long live_threads;

static void run(char **script);

static void spin(long microseconds)
{
    uint64_t end = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) + microseconds * PT_MICROSECOND;

    while (pt_clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static void call_kernel(long microseconds)
{
    static char buffer[1 << 16];
    uint64_t end = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) + microseconds * PT_MICROSECOND;

    while (pt_clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
        syscall(SYS_getrandom, buffer, sizeof buffer, 0);
}

static void write_watched(long times)
{
    for (long i = 0; i < times; i++)
        watched[0] = i;
}

static void touch_pages(long count)
{
    size_t page = getpagesize();
    volatile char *memory =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise((void *)memory, count * page, MADV_NOHUGEPAGE);
    printf("pages=%lu\n", (unsigned long)memory);
    for (long i = 0; i < count; i++)
        memory[i * page] = 1;
}

static void map_code(long pages)
{
    void *code = mmap(NULL, pages * getpagesize(), PROT_READ | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    printf("code=%lu\n", (unsigned long)code);
}

static void map_code_of(int fd)
{
    if (mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC, MAP_SHARED, fd, getpagesize()) ==
        MAP_FAILED)
        abort();
}

static void map_deleted_file(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);

    unlink(path);
    map_code_of(fd);
}

static void map_memory_file(long unused)
{
    map_code_of(memfd_create("code", 0));
}

/* A period's remainder stays behind on each CPU that a thread leaves. */
static void pin(long unused)
{
    cpu_set_t here;

    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    printf("cpu=%d\n", sched_getcpu());
}

/* By this process, and by the children that it has waited for. */
static void print_time_used(void)
{
    struct rusage children;

    getrusage(RUSAGE_CHILDREN, &children);
    uint64_t used = pt_clock_read(CLOCK_PROCESS_CPUTIME_ID) +
                    (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * PT_SECOND +
                    (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * PT_MICROSECOND;
    printf("used=%lu\n", (unsigned long)used);
}

static void await_line(long step)
{
    char byte;

    print_time_used();
    printf("watched=%lu\nwaiting %ld\n", (unsigned long)watched, step);
    if (read(STDIN_FILENO, &byte, 1) != 1)
        exit(0);
}

static void await_gate(long unused)
{
    pthread_mutex_lock(&lock);
    while (!gate_is_open)
        pthread_cond_wait(&gate_opened, &lock);
    pthread_mutex_unlock(&lock);
}

static void open_gate(long unused)
{
    pthread_mutex_lock(&lock);
    gate_is_open = true;
    pthread_cond_broadcast(&gate_opened);
    pthread_mutex_unlock(&lock);
}

/* Waits for all children, and for all but @spared threads. */
static void join(long spared)
{
    pthread_mutex_lock(&lock);
    while (live_threads > spared)
        pthread_cond_wait(&all_ended, &lock);
    pthread_mutex_unlock(&lock);
    while (wait(NULL) > 0)
        continue;
}

static void park(long unused)
{
    for (;;)
        sleep(3600); /* pause() is a poll on AArch64, which counts as I/O */
}

static void nap(long microseconds)
{
    usleep(microseconds);
}

static void print_tid(long label)
{
    printf("tid%ld=%d\n", label, gettid());
}

static void set_dumpable(long dumpable)
{
    prctl(PR_SET_DUMPABLE, dumpable);
}

static void ignore_children(long unused)
{
    signal(SIGCHLD, SIG_IGN);
}

static void leave(long unused)
{
    pthread_exit(NULL);
}

static void *run_thread(void *script)
{
    run(script);
    pthread_mutex_lock(&lock);
    live_threads--;
    pthread_cond_broadcast(&all_ended);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void start_thread(char **script)
{
    pthread_attr_t attr;
    pthread_t thread;

    pthread_mutex_lock(&lock);
    live_threads++;
    pthread_mutex_unlock(&lock);
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 1 << 18);
    pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attr, run_thread, script))
        abort();
}

static void start_child(char **script)
{
    if (fork())
        return;
    live_threads = 0;
    run(script);
    exit(0);
}

static bool is(const char *word, const char *name)
{
    size_t length = strcspn(word, "=");

    return length == strlen(name) && !strncmp(word, name, length);
}

static void (*block_runner(const char *word))(char **)
{
    return is(word, "threads")    ? start_thread
           : is(word, "children") ? start_child
           : is(word, "repeat")   ? run
                                  : NULL;
}

static void act(const char *word, long number)
{
    static const struct {
        const char *name;
        void (*act)(long number);
    } actions[] = {
        {"spin", spin},
        {"kernel", call_kernel},
        {"write", write_watched},
        {"touch", touch_pages},
        {"map", map_code},
        {"map-memory", map_memory_file},
        {"pin", pin},
        {"wait", await_line},
        {"gate", await_gate},
        {"open", open_gate},
        {"join", join},
        {"park", park},
        {"nap", nap},
        {"tid", print_tid},
        {"leave", leave},
        {"dumpable", set_dumpable},
        {"ignore", ignore_children},
    };

    for (size_t i = 0; i < sizeof actions / sizeof actions[0]; i++) {
        if (is(word, actions[i].name)) {
            actions[i].act(number);
            return;
        }
    }
    abort();
}

static void run(char **script)
{
    for (; *script && !is(*script, "end"); script++) {
        char *value = strchrnul(*script, '=');
        void (*run_block)(char **) = block_runner(*script);

        value += *value == '=';
        long number = strtol(value, NULL, 10);
        if (run_block) {
            for (long i = 0; i < number; i++)
                run_block(script + 1);
            for (int depth = 1; depth; depth += !!block_runner(*script) - is(*script, "end"))
                script++;
        } else if (is(*script, "name")) {
            prctl(PR_SET_NAME, value);
        } else if (is(*script, "map-deleted")) {
            map_deleted_file(value);
        } else if (is(*script, "exec")) {
            execv(value, script);
            abort();
        } else {
            act(*script, number);
        }
    }
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    run(argv + 1);
    print_time_used();
    return 0;
}
