#include "src/profile/summary.h"

#include <math.h>

#include "src/profile/internal.h"
#include "src/profile/pruning.h"

/* A gap this small between CPU time and samples is only the part of a period not yet over. */
#define ROUNDING_SHARE 0.01
#define ROUNDING_TIME (5 * PT_MILLISECOND)

#define LONGEST_READING (3 * PT_SECOND)

/* Up to these, a table of all threads by all functions is cheaper than a map. */
#define MOST_PAIRS (1 << 21)
#define PAIRS_PER_SAMPLE 4

struct apportioning {
    const struct pt_filter *filter;
    uint64_t from; /* for readings that have no length */
    pt_rows_fn *visit;
    void *user;
};

static void apportion(void *user, const struct pt_sample *readings, size_t count)
{
    const struct apportioning *how = user;

    for (size_t i = 0; i < count; i++) {
        struct pt_sample part = readings[i];
        uint64_t begin = MAX(part.time - MIN(part.length, part.time), how->filter->from);
        uint64_t end = MIN(part.time, how->filter->to);

        if (part.count == 1 && part.length && part.length <= MIN(part.time, LONGEST_READING))
            part.value =
                llround((double)part.value * (double)(end - MIN(begin, end)) / (double)part.length);
        else if (part.time < how->from || part.time >= how->filter->to)
            continue;
        how->visit(how->user, &part, 1);
    }
}

static void find_latest_cpu_time(void *user, const struct pt_sample *readings, size_t count)
{
    struct pt_sample *latest = user;

    for (size_t i = 0; i < count; i++) {
        if (readings[i].metric == PT_READING_CPU_TIME && readings[i].time >= latest->time)
            *latest = readings[i];
    }
}

/* For how long the CPU time of a live target has gone unread. */
static uint64_t unread_time(const struct pt_profile *profile)
{
    uint64_t end = pt_profile_end(profile);
    struct pt_sample latest = {0};

    pt_profile_scan(profile, PT_LOG_READINGS, end - MIN(end, LONGEST_READING), PT_TIME_END,
                    find_latest_cpu_time, &latest);
    return MIN(end - MIN(latest.time, end), latest.length);
}

/* CPU time is read only a few times a second, so a range takes its share of the readings that
 * straddle its ends. One that reaches to the present begins earlier by what it lacks there. */
static void scan_readings(const struct pt_profile *profile, const struct pt_filter *filter,
                          pt_rows_fn *visit, void *user)
{
    struct pt_filter range = *filter;
    struct pt_filter longer = *filter;

    if (filter->from && filter->to >= pt_profile_end(profile))
        range.from -= MIN(unread_time(profile), range.from);
    longer.from = range.from;
    longer.to += MIN(LONGEST_READING, PT_TIME_END - longer.to);
    pt_filter_scan(&longer, profile, PT_LOG_READINGS, apportion,
                   &(struct apportioning){&range, filter->from, visit, user});
}

struct quality_scan {
    const struct pt_profile *profile;
    struct pt_quality *quality;
};

static void judge_samples(void *user, const struct pt_sample *samples, size_t count)
{
    const struct pt_profile *profile = ((struct quality_scan *)user)->profile;
    struct pt_quality *quality = ((struct quality_scan *)user)->quality;
    uint32_t functions[PT_SCAN_BATCH];

    pt_innermost_functions(profile, samples, count, functions);
    for (size_t i = 0; i < count; i++) {
        const struct pt_sample *sample = &samples[i];

        if (sample->count > 1)
            quality->longest_merge = MAX(quality->longest_merge, sample->length);
        if (PT_ROW(profile, PT_TABLE_METRICS, struct pt_metric, sample->metric)->kind !=
                PT_METRIC_EVENT ||
            profile->read_metrics >> sample->metric & 1)
            continue;
        quality->samples += sample->count;
        if (profile->truncated_contexts->data[sample->context])
            quality->truncated += sample->count;
        if (pt_function_has_flags(profile, functions[i], PT_FUNCTION_UNNAMED))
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
    case PT_READING_COUNTED:
        return &quality->counters[reading->context].counted;
    case PT_READING_COVERED:
        return &quality->counters[reading->context].covered;
    case PT_READING_MISSED:
        return &quality->counters[reading->context].missed_time;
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
    struct pt_stretch observed = pt_filter_stretch(filter, profile);

    whole.image = whole.datum = PT_NONE;
    whole.field = NULL;
    whole.line = 0;
    *quality = (struct pt_quality){
        .of_whole_target = pt_filter_takes_thread(filter, profile, PT_NONE) &&
                           filter->image == PT_NONE && !pt_filter_picks_data(filter),
        .from = observed.from,
        .duration = observed.length,
    };
    pt_filter_scan(&whole, profile, PT_LOG_SAMPLES, judge_samples,
                   &(struct quality_scan){profile, quality});
    scan_readings(profile, &whole, sum_readings, quality);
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

struct usage_scan {
    const struct pt_profile *profile;
    uint32_t metric;
    struct pt_thread_usage *usage;
    uint64_t *top_sums; /* by thread */
    GArray *sums;       /* one for each pair of a thread and a function */
    /* Either every pair has a sum, at thread * functions + function, or functions is 0 and the
     * pairs that occur have their index plus one in here. */
    uint32_t functions;
    struct pt_int_map indices;
    bool hide_glue;
};

static uint32_t index_of_pair(struct usage_scan *scan, uint32_t thread, uint32_t function)
{
    if (scan->functions)
        return thread * scan->functions + function;

    uint32_t index =
        pt_int_map_intern(&scan->indices, pt_int_pair(thread, function), scan->sums->len + 1) - 1;
    if (index == scan->sums->len)
        g_array_set_size(scan->sums, index + 1);
    return index;
}

static void rank_functions(void *user, const struct pt_sample *samples, size_t count)
{
    struct usage_scan *scan = user;
    uint32_t functions[PT_SCAN_BATCH];

    pt_innermost_functions(scan->profile, samples, count, functions);
    if (scan->hide_glue)
        pt_functions_skip_glue(scan->profile, samples, count, functions);
    for (size_t i = 0; scan->functions && i < count; i++)
        __builtin_prefetch(&g_array_index(scan->sums, uint64_t,
                                          index_of_pair(scan, samples[i].thread, functions[i])));
    for (size_t i = 0; i < count; i++) {
        const struct pt_sample *sample = &samples[i];
        uint64_t value = pt_sample_contribution(scan->profile, scan->metric, sample);
        if (!value || functions[i] == PT_FUNCTION_ROOT)
            continue;

        uint32_t index = index_of_pair(scan, sample->thread, functions[i]);
        uint64_t sum = g_array_index(scan->sums, uint64_t, index) += value;
        if (sum > scan->top_sums[sample->thread]) {
            scan->top_sums[sample->thread] = sum;
            scan->usage[sample->thread].top_function = functions[i];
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
    struct usage_scan scan = {profile,  metric,       g_new0(struct pt_thread_usage, threads + 1),
                              top_sums, .sums = sums, .hide_glue = filter->hide_glue};
    uint32_t functions = pt_profile_count(profile, PT_TABLE_FUNCTIONS);
    uint64_t pairs = (uint64_t)threads * functions;

    if (pairs <= MIN(MOST_PAIRS, PAIRS_PER_SAMPLE * pt_filter_most_samples(filter, profile))) {
        scan.functions = functions;
        g_array_set_size(sums, pairs);
    }
    for (uint32_t thread = 0; thread < threads; thread++)
        scan.usage[thread].top_function = PT_NONE;
    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, rank_functions, &scan);
    scan_readings(profile, filter, sum_thread_times, scan.usage);
    pt_int_map_clear(&scan.indices);
    return scan.usage;
}
