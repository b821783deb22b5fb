#include "src/profile/summary.h"

#include <math.h>

#include "src/profile/internal.h"

/* A gap this small between CPU time and samples is only the part of a period not yet over. */
#define ROUNDING_SHARE 0.01
#define ROUNDING_TIME (5 * PT_MILLISECOND)

static uint64_t observed_from(const struct pt_profile *profile, const struct pt_filter *filter)
{
    return MAX(filter->from, pt_profile_start(profile));
}

static uint64_t observed_length(const struct pt_profile *profile, const struct pt_filter *filter)
{
    uint64_t from = observed_from(profile, filter);
    uint64_t to = MIN(filter->to, pt_profile_end(profile));

    return to > from ? to - from : 0;
}

struct quality_scan {
    const struct pt_profile *profile;
    struct pt_quality *quality;
};

static void judge_samples(void *user, const struct pt_sample *samples, size_t count)
{
    const struct pt_profile *profile = ((struct quality_scan *)user)->profile;
    struct pt_quality *quality = ((struct quality_scan *)user)->quality;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        if (pt_profile_metric(profile, sample->metric)->kind != PT_METRIC_EVENT)
            continue;

        uint32_t function = pt_profile_innermost_frame(profile, sample->context)->function;
        quality->samples += sample->count;
        if (profile->truncated_contexts->data[sample->context])
            quality->truncated += sample->count;
        if (pt_profile_function(profile, function)->flags & PT_FUNCTION_UNNAMED)
            quality->unnamed += sample->count;
    }
}

static uint64_t *figure_for(struct pt_quality *quality, const struct pt_sample *reading)
{
    switch (reading->metric) {
    case PT_READING_CPU_TIME:
        return &quality->cpu_time;
    case PT_READING_SEEN_TIME:
        return &quality->seen_time;
    case PT_READING_LOST:
        return &quality->lost;
    case PT_READING_OWN_TIME:
        return &quality->own_time;
    case PT_READING_ENABLED:
        return &quality->counters[reading->context].enabled;
    case PT_READING_RUNNING:
        return &quality->counters[reading->context].running;
    case PT_READING_THROTTLED:
        return &quality->counters[reading->context].throttled;
    default:
        return NULL;
    }
}

static void sum_readings(void *quality, const struct pt_sample *readings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t *figure = figure_for(quality, &readings[i]);

        if (figure)
            *figure += readings[i].value;
    }
}

void pt_quality_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                        struct pt_quality *quality)
{
    struct pt_filter whole = *filter;

    whole.image = whole.datum = PT_NONE;
    *quality = (struct pt_quality){.duration = observed_length(profile, filter)};
    pt_filter_scan(&whole, profile, PT_LOG_SAMPLES, judge_samples,
                   &(struct quality_scan){profile, quality});
    pt_filter_scan(&whole, profile, PT_LOG_READINGS, sum_readings, quality);
}

double pt_quality_seen_share(const struct pt_profile *profile, const struct pt_quality *quality)
{
    bool counts_time = pt_profile_count(profile, PT_TABLE_METRICS) &&
                       pt_profile_metric(profile, 0)->unit == PT_UNIT_NANOSECONDS;

    if (!quality->cpu_time || !(quality->seen_time || counts_time))
        return NAN;
    return fmin(1, (double)quality->seen_time / (double)quality->cpu_time);
}

uint64_t pt_quality_not_sampled(const struct pt_profile *profile, const struct pt_quality *quality)
{
    double share = pt_quality_seen_share(profile, quality);

    if (isnan(share) || share > 1 - ROUNDING_SHARE)
        return 0;

    uint64_t gap = quality->cpu_time - quality->seen_time;
    return gap > ROUNDING_TIME ? gap : 0;
}

/* What @sample adds to @metric. */
static uint64_t contribution(const struct pt_profile *profile, uint32_t metric,
                             const struct pt_sample *sample)
{
    if (metric == profile->samples_metric)
        return sample->metric == 0 ? sample->count : 0;
    return sample->metric == metric ? sample->value : 0;
}

struct usage_scan {
    const struct pt_profile *profile;
    uint32_t metric;
    struct pt_thread_usage *usage;
    uint64_t *top_sums;        /* by thread */
    struct pt_int_map indices; /* (thread, function) to an index in sums, plus one */
    GArray *sums;
};

static void rank_functions(void *user, const struct pt_sample *samples, size_t count)
{
    struct usage_scan *scan = user;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        uint64_t value = contribution(scan->profile, scan->metric, sample);
        if (!value || sample->context == PT_CONTEXT_ROOT)
            continue;

        uint32_t function = pt_profile_innermost_frame(scan->profile, sample->context)->function;
        uint32_t index = pt_int_map_intern(&scan->indices, pt_int_pair(sample->thread, function),
                                           scan->sums->len + 1) -
                         1;
        if (index == scan->sums->len)
            g_array_set_size(scan->sums, index + 1);

        uint64_t sum = g_array_index(scan->sums, uint64_t, index) += value;
        if (sum > scan->top_sums[sample->thread]) {
            scan->top_sums[sample->thread] = sum;
            scan->usage[sample->thread].top_function = function;
        }
    }
}

static void sum_thread_times(void *user, const struct pt_sample *readings, size_t count)
{
    struct pt_thread_usage *usage = user;

    for (const struct pt_sample *reading = readings; reading < readings + count; reading++) {
        if (reading->thread != PT_NONE && reading->metric == PT_READING_CPU_TIME)
            usage[reading->thread].cpu_time += reading->value;
        if (reading->thread != PT_NONE && reading->metric == PT_READING_SEEN_TIME)
            usage[reading->thread].seen_time += reading->value;
    }
}

struct pt_thread_usage *pt_thread_usage_measure(const struct pt_profile *profile,
                                                const struct pt_filter *filter, uint32_t metric)
{
    uint32_t threads = pt_profile_count(profile, PT_TABLE_THREADS);
    g_autofree uint64_t *top_sums = g_new0(uint64_t, threads);
    g_autoptr(GArray) sums = g_array_new(false, true, sizeof(uint64_t));
    struct usage_scan scan = {profile, metric, g_new0(struct pt_thread_usage, threads + 1),
                              top_sums, .sums = sums};

    for (uint32_t thread = 0; thread < threads; thread++)
        scan.usage[thread].top_function = PT_NONE;
    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, rank_functions, &scan);
    pt_filter_scan(filter, profile, PT_LOG_READINGS, sum_thread_times, scan.usage);
    pt_int_map_clear(&scan.indices);
    return scan.usage;
}

struct trend_scan {
    const struct pt_profile *profile;
    enum pt_trend_of of;
    uint32_t metric;
    struct pt_int_map series; /* an id to its series plus one */
    uint64_t from;
    double buckets_per_nanosecond;
    uint32_t buckets;
    uint64_t *sums;
};

static uint32_t bucket_at(const struct trend_scan *scan, uint64_t time)
{
    double bucket = (double)(time - MIN(time, scan->from)) * scan->buckets_per_nanosecond;

    return (uint32_t)fmin(bucket, scan->buckets - 1);
}

/* A wait or a folded row is spread evenly over the buckets that it spans. */
static void add_to_series(struct trend_scan *scan, uint32_t id, const struct pt_sample *sample,
                          uint64_t value)
{
    uint32_t series = value ? pt_int_map_get(&scan->series, id) : 0;
    if (!series)
        return;

    uint64_t *sums = &scan->sums[(size_t)(series - 1) * scan->buckets];
    uint32_t first = bucket_at(scan, sample->time - MIN(sample->length, sample->time));
    uint32_t last = bucket_at(scan, sample->time);
    for (uint32_t bucket = first; bucket <= last; bucket++) {
        uint64_t part = value / (last - bucket + 1);

        sums[bucket] += part;
        value -= part;
    }
}

static void sum_trends(void *user, const struct pt_sample *samples, size_t count)
{
    struct trend_scan *scan = user;
    const struct pt_profile *profile = scan->profile;

    for (const struct pt_sample *sample = samples; sample < samples + count; sample++) {
        if (scan->of == PT_TREND_OF_METRICS) {
            add_to_series(scan, sample->metric, sample, sample->value);
            add_to_series(scan, profile->samples_metric, sample,
                          contribution(profile, profile->samples_metric, sample));
        } else {
            uint32_t id = scan->of == PT_TREND_OF_THREADS
                              ? sample->thread
                              : pt_profile_innermost_frame(profile, sample->context)->function;

            add_to_series(scan, id, sample, contribution(profile, scan->metric, sample));
        }
    }
}

uint64_t *pt_trend_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                           enum pt_trend_of of, uint32_t metric, const uint32_t *ids,
                           uint32_t id_count, uint32_t buckets)
{
    struct trend_scan scan = {
        .profile = profile,
        .of = of,
        .metric = metric,
        .from = observed_from(profile, filter),
        .buckets_per_nanosecond = buckets / (double)MAX(observed_length(profile, filter), 1),
        .buckets = buckets,
        .sums = g_new0(uint64_t, (size_t)id_count * buckets + 1),
    };

    for (uint32_t i = 0; i < id_count; i++)
        pt_int_map_intern(&scan.series, ids[i], i + 1);
    if (buckets && id_count)
        pt_filter_scan(filter, profile, PT_LOG_SAMPLES, sum_trends, &scan);
    pt_int_map_clear(&scan.series);
    return scan.sums;
}
