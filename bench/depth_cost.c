/*
 * What a sample of the signal engine costs at a depth of 30 frames and of 3,000, with the return
 * trampoline and without.
 *
 *   depth_cost PROF_TOP [SAMPLES]
 *
 * The target takes page faults at the bottom of a recursion, and each is sampled. Its own cost is
 * what that adds to its CPU time. prof-top's is what it uses beyond a run of one fault.
 */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/base/clock.h"

#define PADDING 256 /* which makes 3,000 frames about 800 KiB */
#define BURST 20
#define ROUNDS 5
#define SHALLOW 30
#define DEEP 3000

/* In the target */

static __attribute__((noinline)) void fault(volatile char *page)
{
    madvise((void *)page, 1, MADV_DONTNEED);
    *page = 1;
}

static __attribute__((noinline)) void descend(long depth,
                                              long faults) /* NOLINT(misc-no-recursion) */
{
    char padding[PADDING];

    __asm__ volatile("" : : "r"(padding) : "memory");
    if (depth > 1) {
        descend(depth - 1, faults);
    } else {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        /* The pauses keep the rate to one that prof-top can follow. */
        for (long i = 0; i < faults; i++) {
            fault(page);
            if (i % BURST == 0)
                usleep(BURST * 100);
        }
    }
    __asm__ volatile("");
}

/* Outside */

struct cost {
    double target; /* microseconds of CPU time */
    double profiler;
};

static double childrens_time(void)
{
    struct rusage usage;

    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static struct cost run(const char *prefix, int depth, long faults)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *quoted = g_shell_quote(self);
    g_autofree char *command =
        g_strdup_printf("%s %s --descend %d %ld", prefix, quoted, depth, faults);
    g_autofree char *output = NULL;
    g_autofree char *messages = NULL;
    double before = childrens_time();
    int status;

    if (!g_spawn_command_line_sync(command, &output, &messages, &status, NULL) || status)
        g_error("%s failed: %s", command, messages);

    double target = g_ascii_strtod(output, NULL);
    return (struct cost){target, childrens_time() - before - target};
}

static struct cost best_per_sample(const char *prefix, int depth, long faults)
{
    struct cost best[2] = {{G_MAXDOUBLE, G_MAXDOUBLE}, {G_MAXDOUBLE, G_MAXDOUBLE}};

    for (int round = 0; round < 2 * ROUNDS; round++) {
        struct cost cost = run(prefix, depth, round % 2 ? faults + 1 : 1);

        best[round % 2].target = MIN(best[round % 2].target, cost.target);
        best[round % 2].profiler = MIN(best[round % 2].profiler, cost.profiler);
    }
    return (struct cost){(best[1].target - best[0].target) / (double)faults,
                         (best[1].profiler - best[0].profiler) / (double)faults};
}

static void compare_depths(const char *prof_top, const char *option, const char *recording,
                           long faults, double bare)
{
    g_autofree char *quoted = g_shell_quote(prof_top);
    g_autofree char *prefix =
        g_strdup_printf("%s record -e page-faults -c 1 %s -o %s --", quoted, option, recording);
    struct cost shallow = best_per_sample(prefix, SHALLOW, faults);
    struct cost deep = best_per_sample(prefix, DEEP, faults);

    shallow.target -= bare;
    deep.target -= bare;
    printf("%-16s %7.1f %7.1f %7.1f %7.1f %7.2f\n", option, shallow.target, deep.target,
           shallow.profiler, deep.profiler,
           (deep.target + deep.profiler) / (shallow.target + shallow.profiler));
}

int main(int argc, char **argv)
{
    if (argc == 4 && g_str_equal(argv[1], "--descend")) {
        descend(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10));
        printf("%f\n", (double)pt_clock_read(CLOCK_THREAD_CPUTIME_ID) / PT_MICROSECOND);
        return 0;
    }

    long faults = argc > 2 ? strtol(argv[2], NULL, 10) : 10000;
    if (argc < 2 || faults < 1) {
        fputs("usage: depth_cost PROF_TOP [SAMPLES]\n", stderr);
        return 2;
    }

    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *recording = g_build_filename(folder, "depth.prof", NULL);
    g_autofree char *previous = g_strconcat(recording, ".old", NULL);
    double bare = best_per_sample("", SHALLOW, faults).target;

    printf("%-16s %15s %15s %7s\n", "us a sample", "in the target", "in prof-top", "ratio");
    printf("%-16s %7d %7d %7d %7d\n", "depth", SHALLOW, DEEP, SHALLOW, DEEP);
    compare_depths(argv[1], "--return-counts", recording, faults, bare);
    compare_depths(argv[1], "--engine=signal", recording, faults, bare);
    return unlink(recording) || unlink(previous) || rmdir(folder);
}
