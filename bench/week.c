/* A live view's profile over a week, sped up, of a target that never repeats itself: new stacks,
 * threads, processes and method names keep coming. Prints the resident memory after each day. */
#include <stdio.h>
#include <sys/resource.h>

#include "src/profile/bounds.h"
#include "src/profile/summary.h"

#define DAY (86400 * PT_SECOND)
#define SAMPLES_A_DAY 1000000
#define SAMPLES_A_BATCH 1000
#define SAMPLES_A_PROCESS 50
#define SAMPLES_A_METHOD 10
#define LASTING_METHODS 20000
#define DEPTH 24
#define NEW_FRAMES 5

struct target {
    struct pt_profile *profile;
    GRand *dice;
    uint32_t lasting[LASTING_METHODS];
    uint32_t thread;
    uint64_t samples;
};

static uint32_t method(struct pt_profile *profile, uint64_t number)
{
    g_autofree char *name =
        g_strdup_printf("com.example.service.Generated%" G_GUINT64_FORMAT ".handle", number);

    return pt_profile_intern_marker(profile, name);
}

static void replace_process(struct target *target)
{
    struct pt_profile *profile = target->profile;
    uint32_t pid = target->samples / SAMPLES_A_PROCESS;

    if (target->samples) {
        pt_profile_release_thread(profile, target->thread);
        pt_profile_release_process(profile, pt_profile_thread(profile, target->thread)->process);
    }

    uint32_t process = pt_profile_put_process(profile, PT_NONE, &(struct pt_process){.pid = pid});
    target->thread =
        pt_profile_put_thread(profile, PT_NONE, &(struct pt_thread){process, .tid = pid});
}

static void add_sample(struct target *target)
{
    struct pt_sample row = {target->samples * (DAY / SAMPLES_A_DAY), .value = 1, .count = 1};

    if (target->samples % SAMPLES_A_PROCESS == 0)
        replace_process(target);
    for (int depth = 0; depth < DEPTH; depth++) {
        int choices = depth < DEPTH - NEW_FRAMES ? 1 + (depth % 2) : LASTING_METHODS;

        row.context =
            pt_profile_intern_context(target->profile, row.context,
                                      target->lasting[g_rand_int_range(target->dice, 0, choices)]);
    }
    if (target->samples % SAMPLES_A_METHOD == 0) {
        row.context =
            pt_profile_intern_context(target->profile, row.context,
                                      method(target->profile, LASTING_METHODS + target->samples));
    }
    row.thread = target->thread;
    pt_profile_append(target->profile, PT_LOG_SAMPLES, &row);
    target->samples++;
}

static bool print_day(const struct target *target, int day)
{
    struct pt_quality quality;
    struct rusage usage;

    pt_quality_measure(target->profile, &PT_FILTER_ALL, &quality);
    getrusage(RUSAGE_SELF, &usage);
    printf("%3d %10" G_GUINT64_FORMAT " %9u %8u %10.0f\n", day, quality.samples,
           pt_profile_count(target->profile, PT_TABLE_CONTEXTS),
           pt_profile_count(target->profile, PT_TABLE_THREADS), (double)usage.ru_maxrss * 1024e-6);
    fflush(stdout);
    return quality.samples == target->samples;
}

int main(void)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    static struct target target;

    target = (struct target){.profile = profile, .dice = dice};
    pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL);
    pt_profile_set_bounds(profile, &PT_LIVE_BOUNDS);
    for (int i = 0; i < LASTING_METHODS; i++)
        target.lasting[i] = method(profile, i);

    puts("day    samples  contexts  threads  peak (MB)");
    for (int day = 1; day <= 7; day++) {
        for (int batch = 0; batch < SAMPLES_A_DAY / SAMPLES_A_BATCH; batch++) {
            for (int i = 0; i < SAMPLES_A_BATCH; i++)
                add_sample(&target);
            pt_profile_fold(profile, PT_LOG_SAMPLES, pt_profile_end(profile) - 70 * PT_SECOND,
                            UINT64_MAX, 0);
            g_free(pt_profile_compact(profile));
        }
        if (!print_day(&target, day)) {
            fputs("week: samples went missing\n", stderr);
            return 1;
        }
    }
    return 0;
}
