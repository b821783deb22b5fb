/* Sums a metric in equal stretches of time. */
#include "src/profile/internal.h"
#include "src/profile/pruning.h"
#include "src/profile/summary.h"

struct trend_scan {
    const struct pt_profile *profile;
    enum pt_trend_of of;
    uint32_t metric;
    bool hide_glue;
    uint32_t *series; /* by id: its series plus one, or 0 */
    uint32_t id_limit;
    uint64_t from;
    double buckets_per_nanosecond;
    uint32_t buckets;
    uint64_t *sums;
};

static uint32_t bucket_at(const struct trend_scan *scan, uint64_t time)
{
    double bucket = (double)(time - MIN(time, scan->from)) * scan->buckets_per_nanosecond;

    return bucket < scan->buckets ? (uint32_t)bucket : scan->buckets - 1;
}

/* A wait or a folded row is spread evenly over the time that it spans. */
static inline void add_to_series(struct trend_scan *scan, uint32_t id,
                                 const struct pt_sample *sample, uint64_t value)
{
    uint32_t series = value && id < scan->id_limit ? scan->series[id] : 0;
    if (!series)
        return;

    uint64_t *sums = &scan->sums[(size_t)(series - 1) * scan->buckets];
    uint32_t last = bucket_at(scan, sample->time);
    uint64_t begin = MAX(sample->time - MIN(sample->length, sample->time), scan->from);
    uint64_t given = 0;
    for (uint32_t bucket = sample->length ? bucket_at(scan, begin) : last; bucket < last;
         bucket++) {
        double reached = (bucket + 1) / scan->buckets_per_nanosecond - (double)(begin - scan->from);
        uint64_t due =
            (uint64_t)((double)value * CLAMP(reached / (double)(sample->time - begin), 0, 1));

        due = MIN(due, value);
        sums[bucket] += due - given;
        given = due;
    }
    sums[last] += value - given;
}

static void sum_trends(void *user, const struct pt_sample *samples, size_t count)
{
    struct trend_scan *scan = user;
    const struct pt_profile *profile = scan->profile;
    uint32_t functions[PT_SCAN_BATCH];
    bool of_functions = scan->of == PT_TREND_OF_FUNCTIONS;

    if (of_functions)
        pt_innermost_functions(profile, samples, count, functions);
    if (of_functions && scan->hide_glue)
        pt_functions_skip_glue(profile, samples, count, functions);
    for (size_t i = 0; i < count; i++) {
        const struct pt_sample *sample = &samples[i];

        if (scan->of == PT_TREND_OF_METRICS) {
            add_to_series(scan, sample->metric, sample, sample->value);
            add_to_series(scan, profile->samples_metric, sample,
                          pt_sample_contribution(profile, profile->samples_metric, sample));
        } else {
            add_to_series(scan, of_functions ? functions[i] : sample->thread, sample,
                          pt_sample_contribution(profile, scan->metric, sample));
        }
    }
}

uint64_t *pt_trend_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                           enum pt_trend_of of, uint32_t metric, const uint32_t *ids,
                           uint32_t id_count, uint32_t buckets)
{
    struct pt_stretch observed = pt_filter_stretch(filter, profile);
    struct trend_scan scan = {
        .profile = profile,
        .of = of,
        .metric = metric,
        .hide_glue = filter->hide_glue,
        .from = observed.from,
        .buckets_per_nanosecond = buckets / (double)MAX(observed.length, 1),
        .buckets = buckets,
        .sums = g_new0(uint64_t, (size_t)id_count * buckets + 1),
    };

    for (uint32_t i = 0; i < id_count; i++)
        scan.id_limit = MAX(scan.id_limit, ids[i] + 1);
    scan.series = g_new0(uint32_t, scan.id_limit + 1);
    for (uint32_t i = 0; i < id_count; i++)
        scan.series[ids[i]] = i + 1;
    if (buckets && id_count)
        pt_filter_scan(filter, profile, PT_LOG_SAMPLES, sum_trends, &scan);
    g_free(scan.series);
    return scan.sums;
}
