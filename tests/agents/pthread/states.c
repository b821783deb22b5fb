/*
 * Threads in known states.
 *
 *   states blocked   a thread for each reason to block, named after it, until stdin ends
 *   states crowded   three threads on one CPU, which print what the scheduler says of them
 *   states sleepy    computes, waits for stdin, and prints how long it was blocked
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int pipe_ends[2], socket_ends[2];

FRAME static void take_byte(int descriptor)
{
    char byte;

    if (read(descriptor, &byte, 1) < 0)
        abort();
}

static void on_pipe(void)
{
    take_byte(pipe_ends[0]);
}

static void on_socket(void)
{
    take_byte(socket_ends[0]);
}

static void on_polled_socket(void)
{
    poll(&(struct pollfd){socket_ends[0], .events = POLLIN}, 1, -1);
}

static void on_epoll(void)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
}

static void on_file(void)
{
    for (int i = 0; i < 2; i++)
        flock(open("locked", O_CREAT | O_RDONLY, 0666), LOCK_EX);
}

static void on_child(void)
{
    pid_t child = fork();

    if (!child) {
        close(pipe_ends[1]);
        on_pipe();
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void on_lock(void)
{
    pthread_mutex_lock(&held);
}

static void on_condition(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
}

static void on_timer(void)
{
    sleep(3600);
}

/* By the clock of a loaded recording. */
static double wall_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

FRAME static void compute(void)
{
    BURN(200);
}

/* It loses its CPU only by sleeping, so all of its waiting for one comes after wake-ups. */
static void nap(void)
{
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (int i = 0; i < 50; i++)
        usleep(2000);
}

struct scheduled {
    double ran;
    double queued;
};

static struct scheduled read_schedstat(void)
{
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    char line[128] = "", *rest;

    if (!file || !fgets(line, sizeof(line), file))
        abort();
    fclose(file);

    double ran = strtod(line, &rest);
    return (struct scheduled){ran, strtod(rest, NULL)};
}

struct job {
    const char *name;
    void (*run)(void);
    pthread_t thread;
    double created_at;
    pid_t tid;
};

static void *run_job(void *data)
{
    struct job *job = data;
    double began_at = wall_milliseconds();

    job->tid = gettid();
    prctl(PR_SET_NAME, job->name);
    job->run();

    struct scheduled times = read_schedstat();
    printf("%s %d %.0f %.0f %.0f %.0f %.0f\n", job->name, job->tid, job->created_at * 1e6,
           began_at * 1e6, wall_milliseconds() * 1e6, times.ran, times.queued);
    return NULL;
}

static void start(struct job *job)
{
    for (; job->name; job++) {
        job->created_at = wall_milliseconds();
        pthread_create(&job->thread, NULL, run_job, job);
    }
}

static void stay_blocked(void)
{
    static struct job jobs[] = {{"pipe", .run = on_pipe},
                                {"socket", .run = on_socket},
                                {"polled-socket", .run = on_polled_socket},
                                {"poll", .run = on_epoll},
                                {"file", .run = on_file},
                                {"child", .run = on_child},
                                {"lock", .run = on_lock},
                                {"condition", .run = on_condition},
                                {"sleep", .run = on_timer},
                                {0}};

    if (pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends))
        abort();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_mutex_lock(&held);
    start(jobs);
    await_go();
}

static void crowd_one_cpu(void)
{
    static struct job jobs[] = {
        {"napper", .run = nap}, {"first", .run = compute}, {"second", .run = compute}, {0}};
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    start(jobs);
    for (const struct job *job = jobs; job->name; job++) {
        pthread_join(job->thread, NULL);
        while (tgkill(getpid(), job->tid, 0) == 0)
            usleep(100);
        printf("gone %d %.0f\n", job->tid, wall_milliseconds() * 1e6);
    }
}

static void sleep_between_work(void)
{
    BURN(30);

    double queued = read_schedstat().queued, began_at = wall_milliseconds();
    await_go();

    double waited = (wall_milliseconds() - began_at) * 1e6;
    printf("blocked %.0f\n", waited - (read_schedstat().queued - queued));
    BURN(30);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "blocked") == 0)
        stay_blocked();
    else if (argc > 1 && strcmp(argv[1], "sleepy") == 0)
        sleep_between_work();
    else
        crowd_one_cpu();
    return 0;
}
