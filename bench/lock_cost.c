/*
 * What measuring locks costs the program, at each level of the pthread agent.
 *
 *   lock_cost PROF_TOP [SECONDS [THREADS]]
 *
 * First, an uncontended lock and unlock through the preloaded library, against glibc's own in the
 * same process. Then threads that each take one mutex 30,000 times a second, and hold it for a
 * twentieth of the time, against the same without prof-top. Beside them stands the least that any
 * sampling costs: perf, recording only the address. Level 2 needs root.
 */
#include <dlfcn.h>
#include <glib.h>
#include <gnu/lib-names.h>
#include <linux/securebits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "src/base/clock.h"

#define LOCKS_A_SECOND 30000
#define PAIRS 100000
#define ROUNDS 13

enum {
    ALONE,
    LEVEL_2 = 2,
    LEVEL_3,
    ADDRESS_ONLY,
    CONTENDERS
};

typedef int mutex_function(pthread_mutex_t *mutex);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t steps; /* from one lock to the next */
static uint64_t turns;
static const char *rate = "997";

/* In the target */

static double time_pairs(mutex_function *lock, mutex_function *unlock)
{
    uint64_t begin = pt_now();

    for (int pair = 0; pair < PAIRS; pair++) {
        lock(&mutex);
        unlock(&mutex);
    }
    return (double)(pt_now() - begin) / PAIRS;
}

static void *compare_pairs(void *label)
{
    void *libc = dlopen(LIBC_SO, RTLD_NOW);
    mutex_function *lock = dlsym(libc, "pthread_mutex_lock");
    mutex_function *unlock = dlsym(libc, "pthread_mutex_unlock");
    double theirs = G_MAXDOUBLE;
    double ours = G_MAXDOUBLE;

    if (lock == pthread_mutex_lock)
        g_error("the agent is not loaded");
    for (int round = 0; round < 50; round++) {
        double their_turn = time_pairs(lock, unlock);
        double our_turn = time_pairs(pthread_mutex_lock, pthread_mutex_unlock);

        theirs = MIN(theirs, their_turn);
        ours = MIN(ours, our_turn);
    }
    printf("%-12s %7.1f %7.1f %+7.1f\n", (const char *)label, theirs, ours, ours - theirs);
    return NULL;
}

/* A chain of multiplications, whose speed does not depend on where the code lies. */
static __attribute__((noinline)) void work(uint64_t count)
{
    for (uint64_t value = 3; count; count--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static void *take_turns(void *seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));

    /* With even pauses, the threads would fall into step and never meet. */
    for (uint64_t turn = 0; turn < turns; turn++) {
        work((uint64_t)((double)steps * g_rand_double_range(dice, 0.45, 1.45)));
        pthread_mutex_lock(&mutex);
        work(steps / 20);
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

static uint64_t time_turns(unsigned thread_count)
{
    g_autofree GThread **threads = g_new(GThread *, thread_count);

    uint64_t begin = pt_now();
    for (unsigned i = 0; i < thread_count; i++)
        threads[i] = g_thread_new("turns", take_turns, GUINT_TO_POINTER(i));
    for (unsigned i = 0; i < thread_count; i++)
        g_thread_join(threads[i]);
    return pt_now() - begin;
}

/* Outside it */

static void drop_capabilities(void *unused)
{
    prctl(PR_SET_SECUREBITS, SECBIT_NOROOT);
}

/* Runs this program with @arguments under a @level or another contender, and returns what it
 * printed. */
static char *run_self(const char *program, int level, const char *arguments)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *recording = g_build_filename(folder, "cost.prof", NULL);
    const char *expected = level == 3   ? "timed inside the program"
                           : level == 2 ? "traced in the kernel"
                                        : "estimated by polling";
    g_autofree char *messages = NULL;
    g_auto(GStrv) words = g_strsplit(arguments, " ", 0);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    char *output;
    int status;

    bool is_ours = level != ALONE && level != ADDRESS_ONLY;
    if (level == ADDRESS_ONLY)
        g_strv_builder_add_many(builder, "perf", "record", "-N", "-e", "cpu-clock", "-F", rate,
                                "-o", recording, NULL);
    if (is_ours)
        g_strv_builder_add_many(builder, program, "record", "-F", rate, "-o", recording, NULL);
    if (level == LEVEL_3)
        g_strv_builder_add_many(builder, "--agent", "pthread", NULL);
    g_strv_builder_add(builder, self);
    g_strv_builder_addv(builder, (const char **)words);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    if (!g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH,
                      level == LEVEL_2 || !is_ours ? NULL : drop_capabilities, NULL, &output,
                      &messages, &status, NULL) ||
        status || (is_ours && !strstr(messages, expected)))
        g_error("no run with lock waits %s: %s", expected, messages);
    unlink(recording);
    rmdir(folder);
    return output;
}

static double time_run(const char *program, int level, const char *arguments)
{
    g_autofree char *output = run_self(program, level, arguments);

    return strtod(output, NULL);
}

static uint64_t steps_between_locks(void)
{
    const uint64_t trial = 1000000;
    uint64_t best = UINT64_MAX;

    for (int round = 0; round < 50; round++) {
        uint64_t begin = pt_now();

        work(trial);
        uint64_t took = pt_now() - begin;
        best = MIN(best, took);
    }
    return trial * PT_SECOND / LOCKS_A_SECOND / best;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void compare_levels(const char *program, double seconds, unsigned threads)
{
    static const char *const names[] = {"alone", "polled", "traced", "preloaded", "address only"};
    double locks = seconds * LOCKS_A_SECOND;
    g_autofree char *arguments = g_strdup_printf("--turns %" G_GUINT64_FORMAT " %.0f %u",
                                                 steps_between_locks(), locks, threads);
    double times[CONTENDERS][ROUNDS] = {0};

    for (int round = 0; round < ROUNDS; round++) {
        for (int level = 0; level < CONTENDERS; level++) {
            if (level != LEVEL_2 || geteuid() == 0)
                times[level][round] = time_run(program, level, arguments);
        }
    }
    /* The machine's speed drifts, so each run is held against the one alone in its round. */
    for (int round = 0; round < ROUNDS; round++) {
        for (int level = 1; level < CONTENDERS; level++)
            times[level][round] /= times[ALONE][round];
    }
    for (int level = 0; level < CONTENDERS; level++)
        qsort(times[level], ROUNDS, sizeof(double), compare);

    printf("\n%u threads, %.0f locks a second each, at %s Hz; slower than alone, in %d rounds\n",
           threads, locks * 1e9 / times[ALONE][ROUNDS / 2], rate, ROUNDS);
    puts("              median    quartiles");
    for (int level = 1; level < CONTENDERS; level++) {
        if (times[level][0] > 0)
            printf("%-12s %+6.1f%% %+6.1f%% %+6.1f%%\n", names[level],
                   100 * (times[level][ROUNDS / 2] - 1), 100 * (times[level][ROUNDS / 4] - 1),
                   100 * (times[level][3 * ROUNDS / 4] - 1));
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: lock_cost PROF_TOP [SECONDS [THREADS]]\n", stderr);
        return 2;
    }
    if (strcmp(argv[1], "--pairs") == 0) {
        compare_pairs("one thread");
        g_thread_join(g_thread_new("pairs", compare_pairs, "two threads"));
    } else if (argc == 5 && strcmp(argv[1], "--turns") == 0) {
        steps = strtoull(argv[2], NULL, 10);
        turns = strtoull(argv[3], NULL, 10);
        time_turns(strtoul(argv[4], NULL, 10)); /* meanwhile the profiler reads the symbols */
        printf("%" G_GUINT64_FORMAT "\n", time_turns(strtoul(argv[4], NULL, 10)));
    } else {
        g_autofree char *pairs = run_self(argv[1], LEVEL_3, "--pairs");

        printf("nanoseconds for an uncontended lock and unlock\n               glibc   agent    "
               "more\n%s",
               pairs);
        double seconds = argc > 2 ? strtod(argv[2], NULL) : 0.5;
        unsigned threads = argc > 3 ? strtoul(argv[3], NULL, 10) : g_get_num_processors();
        compare_levels(argv[1], seconds, threads);
        rate = "249";
        compare_levels(argv[1], seconds, threads);
    }
    return 0;
}
