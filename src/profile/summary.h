/* Queries about the run rather than its code: how far to trust it, and how it went over time. */
#pragma once

#include "src/profile/query.h"

struct pt_counter_quality {
    uint64_t enabled; /* 0 if the source does not say */
    uint64_t running;
    uint64_t throttled;
    uint64_t counted; /* these three are for totals.h */
    uint64_t covered;
    uint64_t missed_time;
};

struct pt_quality {
    bool of_whole_target; /* the filter picks by time alone */
    uint64_t from;        /* these two of the part of its range that was observed */
    uint64_t duration;
    uint64_t samples; /* these three over all events */
    uint64_t truncated;
    uint64_t unnamed;  /* whose innermost frame has no name */
    uint64_t lost;     /* records, whichever thread they were from */
    uint64_t cpu_time; /* that the target really used; 0 if the source does not say */
    uint64_t seen_time;
    uint64_t own_time;
    uint64_t longest_merge; /* of the stretches within which samples have lost their own times */
    struct pt_counter_quality counters[PT_MAX_METRICS];
};

/* Heeds the filter's range and threads only. */
void pt_quality_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                        struct pt_quality *quality);

/* The share of CPU time that samples cover, up to 1. NAN where that cannot be told: no CPU time is
 * known, or the first event's samples stand for no time. */
double pt_quality_seen_share(const struct pt_profile *profile, const struct pt_quality *quality);

/* CPU time for the [not sampled] row; 0 where the share is NAN or the gap is only rounding. */
uint64_t pt_quality_not_sampled(const struct pt_profile *profile, const struct pt_quality *quality);

struct pt_thread_usage {
    uint64_t cpu_time;
    uint64_t seen_time;
    uint32_t top_function; /* with the most self value of the metric; or PT_NONE */
};

/* An entry for each of the profile's threads, by id. The caller frees the array. */
struct pt_thread_usage *pt_thread_usage_measure(const struct pt_profile *profile,
                                                const struct pt_filter *filter, uint32_t metric);

enum pt_trend_of {
    PT_TREND_OF_FUNCTIONS, /* the metric's self value, per function id */
    PT_TREND_OF_THREADS,   /* the metric, per thread id */
    PT_TREND_OF_METRICS,   /* each stored metric, by its id; ignores the metric argument */
};

/* Cuts the observed part of the filter's range into @buckets equal stretches, and sums each of
 * @ids in each. Series i starts at [i * buckets]. The caller frees the array. */
uint64_t *pt_trend_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                           enum pt_trend_of of, uint32_t metric, const uint32_t *ids,
                           uint32_t id_count, uint32_t buckets);
