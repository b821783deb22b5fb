/*
 * The time that a sample takes from its thread, against an interrupt that records only the address.
 *
 *   sample_cost [--data] PROF_TOP [SECONDS [HZ]]
 *
 * With --data, it is prof-top with that option against prof-top without.
 *
 * This thread reads the clock in a loop, at several depths, and so sees each interruption as a gap.
 * prof-top runs on the other CPUs. The mean includes the wake-ups that the thread pays for, and
 * needs a quiet machine; the median does not.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/perf/event_attr.h"
#include "counters/perf/ring_buffer.h"
#include "src/base/clock.h"

#define SHORTEST_GAP PT_MICROSECOND
#define ROUNDS 4

struct shape {
    size_t frames;
    size_t frame_size;
};

struct pauses {
    GArray *lengths; /* of uint64_t */
    uint64_t run_time;
};

static const char *program;
static const char *rate = "997";
static uint64_t round_length = PT_SECOND / ROUNDS;
static cpu_set_t other_cpus;
static bool of_data;

static long preemptions(void)
{
    struct rusage usage;

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* Gaps in which another thread ran are left out. */
static void watch_clock(struct pauses *pauses)
{
    long preempted = preemptions();

    for (uint64_t last = pt_now(), ran = 0; ran < round_length;) {
        uint64_t now = pt_now();
        uint64_t gap = now - last;

        if (gap >= SHORTEST_GAP) {
            long before = preempted;

            preempted = preemptions();
            if (preempted == before)
                g_array_append_val(pauses->lengths, gap);
            else
                gap = 0;
            now = pt_now();
        }
        ran += gap;
        pauses->run_time += gap;
        last = now;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void watch_at_depth(struct shape shape, struct pauses *pauses)
{
    char padding[shape.frame_size - 64];

    memset(padding, 1, sizeof(padding));
    if (--shape.frames)
        watch_at_depth(shape, pauses);
    else
        watch_clock(pauses);
    __asm__ volatile("" : : "r"(padding) : "memory");
}

static void watch_address_only(struct pauses *pauses)
{
    struct perf_event_attr attr = pt_dummy_event_attr();
    struct pt_ring *ring = pt_ring_create(0, PT_ANY_CPU, 1 << 19);

    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_type = PERF_SAMPLE_IP;
    attr.sample_period = PT_SECOND / strtoul(rate, NULL, 10);
    attr.disabled = 0;

    int fd = pt_perf_event_open(&attr, 0, PT_ANY_CPU, -1);
    if (!ring || fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
        g_error("cannot sample this thread");
    watch_clock(pauses);
    close(fd);
    pt_ring_destroy(ring);
}

static void leave_our_cpu(void *unused)
{
    sched_setaffinity(0, sizeof(other_cpus), &other_cpus);
}

/* @option may be NULL. */
static void watch_profiled(const char *recording, const char *option, struct shape shape,
                           struct pauses *pauses)
{
    g_autofree char *tid = g_strdup_printf("%d", gettid());
    const char *argv[] = {program, "record", "-e", "cpu-clock", "-F",   rate,
                          "-t",    tid,      "-o", recording,   option, NULL};
    GPid pid;
    int messages;

    if (!g_spawn_async_with_pipes(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                  leave_our_cpu, NULL, &pid, NULL, NULL, &messages, NULL) ||
        read(messages, &(char){0}, 1) != 1)
        g_error("cannot run %s", program);
    watch_at_depth(shape, pauses);
    kill(pid, SIGINT);

    int status;
    if (waitpid(pid, &status, 0) < 0 || status || unlink(recording))
        g_error("%s failed", program);
    close(messages);
}

static int longest_first(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a < b) - (a > b);
}

/* The length that half of the samples exceed. The machine makes gaps by itself too, so as many are
 * discounted as it made when @alone. */
static double median(struct pauses *pauses, struct pauses *alone)
{
    double half = (double)pauses->run_time / PT_SECOND * strtod(rate, NULL) / 2;
    double scale = (double)pauses->run_time / (double)alone->run_time;
    uint64_t length = 0;

    g_array_sort(pauses->lengths, longest_first);
    g_array_sort(alone->lengths, longest_first);
    for (guint i = 0, others = 0; i < pauses->lengths->len && i - others * scale < half; i++) {
        length = g_array_index(pauses->lengths, uint64_t, i);
        while (others < alone->lengths->len &&
               g_array_index(alone->lengths, uint64_t, others) >= length)
            others++;
    }
    return (double)length;
}

/* The share of its run time that the thread lost. */
static double lost_share(const struct pauses *pauses)
{
    uint64_t sum = 0;

    for (guint i = 0; i < pauses->lengths->len; i++)
        sum += g_array_index(pauses->lengths, uint64_t, i);
    return (double)sum / (double)pauses->run_time;
}

static void compare_at_depth(const char *recording, struct shape shape)
{
    struct pauses alone = {.lengths = g_array_new(false, false, sizeof(uint64_t))};
    struct pauses peer = {.lengths = g_array_copy(alone.lengths)};
    struct pauses ours = {.lengths = g_array_copy(alone.lengths)};

    for (int round = 0; round < ROUNDS; round++) {
        watch_clock(&alone);
        if (of_data)
            watch_profiled(recording, NULL, shape, &peer);
        else
            watch_address_only(&peer);
        watch_profiled(recording, of_data ? "--data" : NULL, shape, &ours);
    }

    double period = 1e6 / strtod(rate, NULL);
    double peer_mean = (lost_share(&peer) - lost_share(&alone)) * period;
    double our_mean = (lost_share(&ours) - lost_share(&alone)) * period;
    size_t kibibytes = shape.frames * shape.frame_size / 1024;
    printf("%6zu %6zu %9.1f %9.1f %6.2fx %9.1f %9.1f %6.2fx\n", kibibytes, shape.frames,
           median(&peer, &alone) / 1e3, median(&ours, &alone) / 1e3,
           median(&ours, &alone) / median(&peer, &alone), peer_mean, our_mean,
           our_mean / peer_mean);
    g_array_unref(alone.lengths);
    g_array_unref(peer.lengths);
    g_array_unref(ours.lengths);
}

static void take_a_cpu(void)
{
    cpu_set_t own;
    int cpu = sched_getcpu();

    sched_getaffinity(0, sizeof(other_cpus), &other_cpus);
    if (CPU_COUNT(&other_cpus) > 1)
        CPU_CLR(cpu, &other_cpus);
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof(own), &own);
}

int main(int argc, char **argv)
{
    static const struct shape shapes[] = {{4, 256},    {32, 256},    {192, 256},
                                          {3200, 256}, {16000, 256}, {1, 4096000}};

    of_data = argc > 1 && g_str_equal(argv[1], "--data");
    argc -= of_data;
    argv += of_data;
    if (argc < 2) {
        fputs("usage: sample_cost [--data] PROF_TOP [SECONDS [HZ]]\n", stderr);
        return 2;
    }
    program = argv[1];
    if (argc > 2)
        round_length = (uint64_t)(strtod(argv[2], NULL) * PT_SECOND / ROUNDS);
    if (argc > 3)
        rate = argv[3];
    take_a_cpu();

    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *recording = g_build_filename(folder, "cost.prof", NULL);
    puts("microseconds a sample: the median, and then the mean");
    puts(of_data ? "   KiB frames   without    --data   ratio   without    --data   ratio"
                 : "   KiB frames   address  prof-top   ratio   address  prof-top   ratio");
    for (size_t i = 0; i < (of_data ? 2 : G_N_ELEMENTS(shapes)); i++)
        compare_at_depth(recording, shapes[i]);
    return rmdir(folder);
}
