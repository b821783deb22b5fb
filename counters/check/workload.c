#include "counters/check/workload.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/clock.h"

#define CPU_TIME (600 * PT_MILLISECOND)
#define TURNS_PER_CLOCK_READ 32 /* a thread's clock takes a system call */
#define TIMED_TURNS 4096
#define MEBIBYTE (UINT64_C(1) << 20)
#define SMALLEST_PAGE 4096

/* Each turn of the chase empties level 1, so the cached loop misses once for each of its lines. */
#define CACHED_BYTES 128

#define ARITHMETIC                                                                                 \
    {                                                                                              \
        [PT_QUANTITY_INSTRUCTIONS] = PT_ARITHMETIC_INSTRUCTIONS                                    \
    }
#define BRANCHING                                                                                  \
    [PT_QUANTITY_INSTRUCTIONS] = PT_BRANCH_INSTRUCTIONS, [PT_QUANTITY_BRANCHES] = PT_BRANCH_BRANCHES
#define CHASING                                                                                    \
    [PT_QUANTITY_INSTRUCTIONS] = PT_CHASE_INSTRUCTIONS, [PT_QUANTITY_LOADS] = PT_CHASE_LOADS,      \
    [PT_QUANTITY_STORES] = PT_CHASE_STORES

/* The steps give each part a turn of 50 to 100 microseconds on a real CPU. */
const struct pt_workload_kind pt_workload_ipc = {
    .parts = {{"the fast loop", pt_loop_add, .steps = 50000, ARITHMETIC},
              {"the slow loop", pt_loop_multiply, .steps = 5000, ARITHMETIC}},
};

const struct pt_workload_kind pt_workload_branches = {
    .parts = {{"the random branch",
               pt_loop_branch,
               UINT64_C(1) << 63,
               12000,
               {BRANCHING, [PT_QUANTITY_MISPREDICTIONS] = 0.5}},
              {"the steady branch", pt_loop_branch, 0, 60000, {BRANCHING}}},
};

const struct pt_workload_kind pt_workload_memory = {
    .parts =
        {{"the pointer chase", pt_loop_chase, .steps = 800, {CHASING, [PT_QUANTITY_FAR_LOADS] = 1}},
         {"the cached loop", pt_loop_chase, CACHED_BYTES - 1, 24000, {CHASING}}},
    .needs_memory = true,
};

struct pt_workload {
    pid_t pid; /* 0 once it has been waited for */
    int socket;
};

/* In the child. */
struct workload_progress {
    const struct pt_workload_kind *kind;
    struct pt_loop_state states[PT_WORKLOAD_PARTS];
    uint64_t steps[PT_WORKLOAD_PARTS];
    double step_times[PT_WORKLOAD_PARTS][TIMED_TURNS];
};

/* The program exports these two, so that they keep their names when it is stripped. */
void pt_workload_part_one(struct workload_progress *progress, uint64_t steps);
void pt_workload_part_two(struct workload_progress *progress, uint64_t steps);

G_GNUC_NO_INLINE void pt_workload_part_one(struct workload_progress *progress, uint64_t steps)
{
    progress->kind->parts[0].loop(&progress->states[0], steps);
    progress->steps[0] += steps;
}

G_GNUC_NO_INLINE void pt_workload_part_two(struct workload_progress *progress, uint64_t steps)
{
    progress->kind->parts[1].loop(&progress->states[1], steps);
    progress->steps[1] += steps;
}

/* Turns differ in length, or they could keep step with the samples. Returns their number. */
static size_t take_turns(struct workload_progress *progress)
{
    /* Called through a volatile table, they are not replaced by copies under other names. */
    static void (*const volatile functions[])(struct workload_progress *, uint64_t) = {
        pt_workload_part_one, pt_workload_part_two};
    uint64_t end = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) + CPU_TIME;
    unsigned short seed[3] = {1, 2, 3};
    size_t turn = 0;

    for (; turn % TURNS_PER_CLOCK_READ || pt_clock_read(CLOCK_THREAD_CPUTIME_ID) < end; turn++) {
        for (int part = 0; part < PT_WORKLOAD_PARTS; part++) {
            uint64_t steps = (double)progress->kind->parts[part].steps * (0.5 + erand48(seed));
            uint64_t start = pt_now();

            functions[part](progress, steps);
            progress->step_times[part][turn % TIMED_TURNS] =
                (double)(pt_now() - start) / (double)steps;
        }
    }
    return turn;
}

static int compare_times(const void *one, const void *other)
{
    double difference = *(const double *)one - *(const double *)other;

    return (difference > 0) - (difference < 0);
}

/* The slowest turns are those in which the process lost its CPU. */
static double usual_time(double *times, size_t count)
{
    double sum = 0;
    size_t usual = 0;

    qsort(times, count, sizeof *times, compare_times);
    for (; usual < count && times[usual] <= 3 * times[count / 2]; usual++)
        sum += times[usual];
    return sum / (double)usual;
}

/* A power of two, several times the largest cache where that is known. */
static uint64_t memory_size(void)
{
    uint64_t cache = MAX(sysconf(_SC_LEVEL3_CACHE_SIZE), 0);

    return cache > 64 * MEBIBYTE ? 512 * MEBIBYTE : 256 * MEBIBYTE;
}

static bool fill_memory(struct workload_progress *progress)
{
    uint64_t size = memory_size();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return false;
    madvise(memory, size, MADV_NOHUGEPAGE);
    /* Pages that were never written all share one. */
    for (uint64_t offset = 0; offset < size; offset += SMALLEST_PAGE)
        ((volatile char *)memory)[offset] = 0;
    progress->states[0].mask = size - 1;
    progress->states[0].memory = progress->states[1].memory = memory;
    return true;
}

static G_NORETURN void run_child(const struct pt_workload_kind *kind, int socket)
{
    static struct workload_progress progress;
    struct pt_workload_answer answer;
    char byte = 0;

    /* A program that has file capabilities cannot otherwise read its own child's mappings. */
    prctl(PR_SET_DUMPABLE, 1);
    progress.kind = kind;
    for (int part = 0; part < PT_WORKLOAD_PARTS; part++)
        progress.states[part].mask = kind->parts[part].mask;
    if ((kind->needs_memory && !fill_memory(&progress)) || write(socket, &byte, 1) != 1 ||
        read(socket, &byte, 1) != 1)
        _exit(EXIT_FAILURE);

    size_t timed = take_turns(&progress);
    for (int part = 0; part < PT_WORKLOAD_PARTS; part++) {
        double steps = (double)progress.steps[part];

        for (int quantity = 0; quantity < PT_QUANTITIES; quantity++)
            answer.amounts[part][quantity] = steps * kind->parts[part].per_step[quantity];
        answer.amounts[part][PT_QUANTITY_CYCLES] =
            steps * usual_time(progress.step_times[part], MIN(timed, TIMED_TURNS));
    }
    _exit(write(socket, &answer, sizeof answer) != sizeof answer);
}

static struct pt_error *receive(const struct pt_workload *workload, void *message, size_t size)
{
    if (TEMP_FAILURE_RETRY(recv(workload->socket, message, size, 0)) == (ssize_t)size)
        return NULL;
    return pt_error_advise(pt_error_create("the process that runs the workload has ended early"),
                           "it needs up to 512 MiB of memory; check ulimit -v and the free memory");
}

struct pt_error *pt_workload_create(const struct pt_workload_kind *kind,
                                    struct pt_workload **workload)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return pt_error_advise(pt_error_from_errno(errno, "cannot start a workload"),
                               "raise ulimit -n");

    pid_t pid = fork();
    if (!pid) {
        close(sockets[0]);
        run_child(kind, sockets[1]);
    }

    int refusal = errno;
    g_autoptr(pt_workload) draft = g_new(struct pt_workload, 1);
    *draft = (struct pt_workload){MAX(pid, 0), sockets[0]};
    close(sockets[1]);
    if (pid < 0)
        return pt_error_advise(pt_error_from_errno(refusal, "cannot start a workload"),
                               "raise ulimit -u");

    struct pt_error *error = receive(draft, &(char){0}, 1);
    if (!error)
        *workload = g_steal_pointer(&draft);
    return error;
}

void pt_workload_destroy(struct pt_workload *workload)
{
    if (!workload)
        return;
    if (workload->pid) {
        kill(workload->pid, SIGKILL);
        waitpid(workload->pid, NULL, 0);
    }
    close(workload->socket);
    g_free(workload);
}

uint32_t pt_workload_pid(const struct pt_workload *workload)
{
    return workload->pid;
}

void pt_workload_release(struct pt_workload *workload)
{
    send(workload->socket, "", 1, MSG_NOSIGNAL);
}

struct pt_error *pt_workload_finish(struct pt_workload *workload, struct pt_workload_answer *answer)
{
    struct pt_error *error = receive(workload, answer, sizeof *answer);

    waitpid(workload->pid, NULL, 0);
    workload->pid = 0;
    return error;
}
