/* A job whose stages run one after another, each in a process of its own, beside a busy process.
 * Each stage is started by another means, and prints the wall time that it took. */
#include <arpa/inet.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define STAGE_MS 80

enum means {
    PIPE,
    FUTEX,
    UNIX_SOCKET,
    TCP,
    SIGNAL,
    MEANS
};

struct shared {
    sem_t futex;
    pid_t stages[MEANS];
    double times[MEANS + 2]; /* at which each stage began; the last stage sleeps */
};

static struct shared *shared;
static int channels[MEANS][2];
static sigset_t start_signal;

static void must(long result)
{
    if (result < 0)
        abort();
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void connect_to_self(int ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    must(listener);
    must(bind(listener, (struct sockaddr *)&address, size));
    must(listen(listener, 1));
    must(getsockname(listener, (struct sockaddr *)&address, &size));
    must(ends[1] = socket(AF_INET, SOCK_STREAM, 0));
    must(connect(ends[1], (struct sockaddr *)&address, size));
    must(ends[0] = accept(listener, NULL, NULL));
}

static void start(enum means stage)
{
    shared->times[stage] = now();
    if (stage == FUTEX)
        must(sem_post(&shared->futex));
    else if (stage == SIGNAL)
        must(kill(shared->stages[stage], SIGUSR1));
    else
        must(write(channels[stage][1], "", 1));
}

static void await_start(enum means stage)
{
    if (stage == FUTEX)
        must(sem_wait(&shared->futex));
    else if (stage == SIGNAL)
        must(sigwaitinfo(&start_signal, NULL));
    else
        must(read(channels[stage][0], &(char){0}, 1));
}

static FRAME void needed_work(void)
{
    BURN(STAGE_MS);
}

static FRAME void needless_work(void)
{
    BURN(STAGE_MS / 4.0);
}

/* Its timers expire on a CPU that the busy process has. */
static FRAME void naps(void)
{
    for (int i = 0; i < STAGE_MS / 4; i++)
        usleep(4000);
    NO_TAIL_CALL();
}

static void run_stage(enum means stage)
{
    await_start(stage);
    needed_work();
    if (stage + 1 < MEANS) {
        start(stage + 1);
        needless_work();
    } else {
        shared->times[MEANS] = now();
        naps();
    }
}

/* Half of its time is in the kernel, delivering packets to itself. */
static void keep_busy(void)
{
    int ends[2];

    connect_to_self(ends);
    for (;;) {
        must(write(ends[1], "", 1));
        must(read(ends[0], &(char){0}, 1));
    }
}

static pid_t fork_as(const char *name)
{
    pid_t pid = fork();

    must(pid);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, name);
    }
    return pid;
}

static void await_sleep(pid_t pid)
{
    char path[32], state = 0;

    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    while (state != 'S') {
        FILE *file = fopen(path, "r");

        if (!file || fscanf(file, "%*s %*s %c", &state) != 1)
            abort();
        fclose(file);
        usleep(200);
    }
}

int main(void)
{
    static const char *const names[] = {"pipe", "futex", "unix", "tcp", "signal", "naps"};
    double began = now();

    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(sem_init(&shared->futex, 1, 0));
    must(pipe(channels[PIPE]));
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, channels[UNIX_SOCKET]));
    connect_to_self(channels[TCP]);
    sigaddset(&start_signal, SIGUSR1);
    sigprocmask(SIG_BLOCK, &start_signal, NULL);
    for (enum means stage = 0; stage < MEANS; stage++) {
        pid_t pid = fork_as(names[stage]);

        if (!pid) {
            run_stage(stage);
            _exit(0);
        }
        shared->stages[stage] = pid;
        await_sleep(pid);
    }

    pid_t busy = fork_as("busy");
    if (!busy)
        keep_busy();
    start(PIPE);
    must(waitpid(shared->stages[SIGNAL], NULL, 0));
    shared->times[MEANS + 1] = now();
    kill(busy, SIGKILL);
    printf("whole %f\n", shared->times[MEANS + 1] - began);
    for (int stage = 0; stage <= MEANS; stage++)
        printf("%s %f\n", names[stage], shared->times[stage + 1] - shared->times[stage]);
    return 0;
}
