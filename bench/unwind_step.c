/* The cost of an unwinding step by cached rule, beside libunwind's on the same real stacks. */
#include <stdio.h>

#include "src/base/clock.h"
#include "src/unwind/unwinder.h"
#include "tests/unwind/capture.h"

#define SAMPLES 4000
#define WARM_PASSES 5

/* The pipeline has only just copied a stack when it walks it, so that is in the CPU's cache. */
#define SAMPLES_PER_BATCH 16

static const char *const compile_the_library[] = {
    "g++", "-O2", "-S", "-o-", "-xc++", "-include", "bits/stdc++.h", "/dev/null", NULL,
};

static void touch(const struct pt_sample_event *sample)
{
    for (uint32_t offset = 0; offset < sample->stack_size; offset += 64)
        (void)*(const volatile uint8_t *)&sample->stack[offset];
    for (int i = 0; i < PT_MAX_REGISTERS; i++)
        (void)*(const volatile uint64_t *)&sample->registers->value[i];
}

static uint64_t walk(struct pt_unwinder *unwinder, const struct captured_sample *taken,
                     GArray *addresses)
{
    struct pt_cursor cursor;

    g_array_set_size(addresses, 0);
    if (pt_cursor_init(&cursor, taken->sample))
        pt_unwinder_walk(unwinder, taken->space, &cursor, UINT16_MAX, addresses);
    return addresses->len;
}

/* Nanoseconds of CPU time for each step of one pass over all samples. */
static double time_pass(struct pt_unwinder *unwinder, const GArray *samples)
{
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    uint64_t spent = 0;
    uint64_t steps = 0;

    for (guint first = 0; first < samples->len; first += SAMPLES_PER_BATCH) {
        const struct captured_sample *batch =
            &g_array_index(samples, struct captured_sample, first);
        guint count = MIN(SAMPLES_PER_BATCH, samples->len - first);

        for (guint i = 0; i < count; i++)
            touch(batch[i].sample);

        uint64_t start = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
        for (guint i = 0; i < count; i++)
            steps += walk(unwinder, &batch[i], addresses);
        spent += pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return (double)spent / (double)steps;
}

/* Prints one row, and returns its best pass. */
static double measure(const char *name, bool force_libunwind, const GArray *samples)
{
    struct pt_unwinder *unwinder = pt_unwinder_create();

    if (force_libunwind)
        pt_unwinder_force_libunwind(unwinder);

    double first = time_pass(unwinder, samples);
    double by_libunwind = (double)pt_unwinder_step_count(unwinder, PT_PATH_LIBUNWIND);
    double by_rule = (double)pt_unwinder_step_count(unwinder, PT_PATH_RULE);
    double best = first;
    for (int pass = 0; pass < WARM_PASSES; pass++) {
        double cost = time_pass(unwinder, samples);

        best = MIN(best, cost);
    }
    printf("%-12s %10.1f %10.1f %13.2f%%\n", name, first, best,
           100 * by_libunwind / (by_libunwind + by_rule));
    pt_unwinder_destroy(unwinder);
    return best;
}

int main(int argc, char **argv)
{
    const char *const *command = argc > 1 ? (const char *const *)&argv[1] : compile_the_library;
    struct capture *capture;
    g_autoptr(pt_error) error = capture_create(command, "cpu-clock/freq=2999/", SAMPLES, &capture);
    bool sampled = !error && capture->samples->len > 0;

    if (sampled) {
        printf("%u stacks of %s, in nanoseconds a step\n", capture->samples->len, command[0]);
        printf("%-12s %10s %10s %14s\n", "", "first pass", "warm", "by libunwind");
        double cached = measure("rule cache", false, capture->samples);
        double general = measure("libunwind", true, capture->samples);
        printf("warm, libunwind takes %.1f times as long\n", general / cached);
    } else {
        fprintf(stderr, "unwind_step: %s\n", error ? error->cause : "the command gave no samples");
    }
    capture_destroy(capture);
    return !sampled;
}
