/* "recording_open write FILE" makes 10 million samples in about two million contexts, and
 * "write-million" a million samples in a million. "recording_open read FILE" times opening them.
 * Stacks are 16 to 40 deep. "write-random" makes the worst case for reports: 150,000 stacks of 40
 * frames, each drawn at random from 2,000 functions. */
#include <inttypes.h>
#include <sys/resource.h>

#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/store/recording.h"

#define LOCATIONS 100000
#define THREADS 16
#define RANDOM_STACKS 150000
#define RANDOM_DEPTH 40
#define RANDOM_FUNCTIONS 2000

static void add_code(struct pt_profile *profile, uint32_t functions, uint32_t lines_each)
{
    uint32_t image = pt_profile_intern_image(
        profile, &(struct pt_image){PT_MODULE_FILE, "app", "/app", .build_id = "01"});

    for (uint32_t index = 0; index < functions * lines_each; index++) {
        g_autofree char *name = g_strdup_printf("app::Component::method_%u", index / lines_each);
        struct pt_function function = {.image = image, .name = name};

        /* A fifth of them are for the screen to hide. */
        function.flags = index / lines_each % 5 ? 0 : PT_FUNCTION_GLUE;

        struct pt_frame frame = {pt_profile_intern_function(profile, &function), index, "app.cc"};

        pt_profile_name_location(profile, pt_profile_intern_location(profile, image, index * 37, 0),
                                 &frame, 1);
    }
}

/* Each stack leaves an earlier one near its leaf, and adds about five frames. */
static void add_stacks(struct pt_profile *profile, GRand *dice, uint32_t *leaves, uint32_t stacks)
{
    g_autofree int *depths = g_new0(int, stacks);

    for (uint32_t index = 1; index < stacks; index++) {
        uint32_t earlier = g_rand_int(dice) % index;
        uint32_t context = leaves[earlier];
        int depth = depths[earlier];

        for (int steps = g_rand_int_range(dice, 1, 10); steps > 0 && depth > 0; steps--, depth--)
            context = pt_profile_context(profile, context)->parent;
        depths[index] = CLAMP(depth + g_rand_int_range(dice, 1, 10), 16, 40);
        for (; depth < depths[index]; depth++)
            context = pt_profile_intern_context(profile, context, 2 + g_rand_int(dice) % LOCATIONS);
        leaves[index] = context;
    }
}

static struct pt_error *write_file(struct pt_profile *profile, const char *path, int samples,
                                   uint32_t stacks)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    g_autofree uint32_t *leaves = g_new0(uint32_t, stacks);
    struct pt_error *error =
        pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL);
    struct pt_sample row = {.time = PT_SECOND, .count = 1};

    if (error)
        return error;
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = 1, .rank = PT_NONE});
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = tid});
    add_code(profile, LOCATIONS / 5, 5);
    add_stacks(profile, dice, leaves, stacks);
    for (int index = 0; index < samples; index++) {
        row.time += g_rand_int(dice) % (2 * PT_MILLISECOND / THREADS);
        row.value = g_rand_int_range(dice, 2900000, 3100000);
        row.thread = g_rand_int(dice) % THREADS;
        row.context = leaves[g_rand_int(dice) % stacks];
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    }
    return pt_recording_save(profile, path);
}

static struct pt_error *write_random(struct pt_profile *profile, const char *path)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    struct pt_metric clock = {"cpu-clock", .unit = PT_UNIT_NANOSECONDS, .frequency = 1000};
    struct pt_sample row = {.time = PT_SECOND, .value = PT_MILLISECOND, .count = 1};

    pt_profile_put_metric(profile, &clock, NULL);
    pt_profile_put_metric(profile, &PT_SAMPLES_METRIC, NULL);
    pt_profile_put_process(profile, PT_NONE, &(struct pt_process){1, PT_NONE, .name = "app"});
    pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){.tid = 1, .name = "app"});
    add_code(profile, RANDOM_FUNCTIONS, 1);
    for (int index = 0; index < RANDOM_STACKS; index++) {
        row.time += PT_MILLISECOND;
        row.context = PT_CONTEXT_ROOT;
        for (int depth = 0; depth < RANDOM_DEPTH; depth++)
            row.context = pt_profile_intern_context(profile, row.context,
                                                    2 + g_rand_int(dice) % RANDOM_FUNCTIONS);
        pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    }
    return pt_recording_save(profile, path);
}

int main(int argc, char **argv)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    uint64_t start = pt_now();
    struct rusage usage;

    if (argc != 3) {
        fputs("usage: recording_open write|write-small|write-million|write-random|read FILE\n",
              stderr);
        return 2;
    }

    g_autoptr(pt_error) error =
        g_str_equal(argv[1], "write")           ? write_file(profile, argv[2], 10000000, 400000)
        : g_str_equal(argv[1], "write-small")   ? write_file(profile, argv[2], 100000, 5000)
        : g_str_equal(argv[1], "write-million") ? write_file(profile, argv[2], 1000000, 200000)
        : g_str_equal(argv[1], "write-random")  ? write_random(profile, argv[2])
                                                : pt_recording_load(profile, argv[2]);

    if (error) {
        fprintf(stderr, "%s\n", error->cause);
        return 1;
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%" PRIu64 " samples, %u contexts: %.2f s, %.2f s of CPU, %.0f MB at the peak\n",
           pt_profile_log_position(profile, PT_LOG_SAMPLES),
           pt_profile_count(profile, PT_TABLE_CONTEXTS), (double)(pt_now() - start) / PT_SECOND,
           (double)pt_clock_read(CLOCK_PROCESS_CPUTIME_ID) / PT_SECOND, usage.ru_maxrss * 1024e-6);
    return 0;
}
