#include "src/profile/waiting.h"

#include <math.h>

#include "src/profile/internal.h"
#include "src/profile/thread_states.h"

/* With less CPU time, a thread in I/O is only listening. */
#define LEAST_WORK PT_MILLISECOND

struct history_scan {
    struct pt_stretch window;
    struct pt_history *histories;
};

static void spread(struct history_scan *scan, const struct pt_sample *reading)
{
    struct pt_history *history = &scan->histories[reading->thread];
    double scale = PT_HISTORY_BUCKETS / (double)scan->window.length;
    double end = ((double)reading->time - (double)scan->window.from) * scale;
    double width = (double)MAX(reading->length, 1) * scale, start = end - width;

    history->total[reading->context] += reading->value;
    for (int bucket = (int)CLAMP(start, 0, PT_HISTORY_BUCKETS);
         bucket < PT_HISTORY_BUCKETS && bucket < end; bucket++) {
        double overlap = fmin(end, bucket + 1) - fmax(start, bucket);

        history->buckets[bucket][reading->context] +=
            (float)((double)reading->value * overlap / width);
    }
}

static void add_to_histories(void *scan, const struct pt_sample *readings, size_t count)
{
    for (const struct pt_sample *reading = readings; reading < readings + count; reading++) {
        if (reading->metric == PT_READING_STATE && reading->thread != PT_NONE)
            spread(scan, reading);
    }
}

struct pt_history *pt_history_measure(const struct pt_profile *profile,
                                      const struct pt_filter *filter)
{
    struct history_scan scan = {
        pt_filter_stretch(filter, profile),
        g_new0(struct pt_history, pt_profile_count(profile, PT_TABLE_THREADS) + 1)};

    if (scan.window.length)
        pt_filter_scan(filter, profile, PT_LOG_READINGS, add_to_histories, &scan);
    return scan.histories;
}

enum pt_thread_state pt_history_main_state(const struct pt_history *history, int first, int end)
{
    enum pt_thread_state main_state = PT_THREAD_UNKNOWN;
    float most = 0;

    for (int state = 0; state < PT_THREAD_STATES; state++) {
        float sum = 0;

        for (int bucket = first; bucket < end; bucket++)
            sum += history->buckets[bucket][state];
        if (sum > most) {
            most = sum;
            main_state = state;
        }
    }
    return main_state;
}

struct use_scan {
    struct pt_stretch window;
    uint64_t cpu_time;
    uint64_t spinning;
    uint64_t queued;
    struct thread_use {
        uint64_t cpu_time;
        uint64_t io;
    } * threads;
};

static void add_to_use(void *user, const struct pt_sample *readings, size_t count)
{
    struct use_scan *scan = user;

    for (const struct pt_sample *reading = readings; reading < readings + count; reading++) {
        if (reading->metric == PT_READING_CPU_TIME)
            scan->cpu_time += reading->value;
        if (reading->thread == PT_NONE)
            continue;
        if (reading->metric == PT_READING_CPU_TIME)
            scan->threads[reading->thread].cpu_time += reading->value;
        else if (reading->metric == PT_READING_STATE && reading->context == PT_THREAD_SPINNING)
            scan->spinning += reading->value;
        else if (reading->metric == PT_READING_STATE && pt_thread_state_is_io(reading->context))
            scan->threads[reading->thread].io += reading->value;
        else if (reading->metric == PT_READING_STATE && pt_thread_state_is_queued(reading->context))
            scan->queued += reading->value;
    }
}

double pt_profile_usable_cpus(const struct pt_profile *profile)
{
    const char *usable = pt_profile_find_fact(profile, "usable-cpus");
    double cpus = g_ascii_strtod(*usable ? usable : pt_profile_find_fact(profile, "cpus"), NULL);

    return isfinite(cpus) && cpus > 0 ? cpus : 0;
}

void pt_core_use_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                         uint64_t idleness, struct pt_core_use *use)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_THREADS);
    g_autofree struct thread_use *threads = g_new0(struct thread_use, count + 1);
    struct use_scan scan = {.window = pt_filter_stretch(filter, profile), .threads = threads};
    double length = (double)MAX(scan.window.length, 1), io = 0;

    pt_filter_scan(filter, profile, PT_LOG_READINGS, add_to_use, &scan);
    for (uint32_t id = 0; id < count; id++)
        io += threads[id].cpu_time >= LEAST_WORK ? (double)threads[id].io : 0;

    use->spinning = (double)MIN(scan.spinning, scan.cpu_time) / length;
    use->work = (double)scan.cpu_time / length - use->spinning;
    use->idleness = (double)idleness / length;
    /* Several processes, or ranks, may have more cores among them than any one has. */
    use->usable = fmax(pt_profile_usable_cpus(profile), use->work + use->idleness);

    double rest = fmax(use->usable - use->work - use->idleness, 0);
    use->queued = fmin((double)scan.queued / length, rest);
    use->io = fmin(io / length, rest - use->queued);
    use->unused = rest - use->queued - use->io;
}
