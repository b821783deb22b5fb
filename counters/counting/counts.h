/* What was counted, made up for the time in which an event had no counter. */
#pragma once

#include "counters/perf/active_counters.h"

#define PT_THREAD_NAME_SIZE 16

struct pt_count {
    double value;
    uint64_t enabled; /* these three are nanoseconds */
    uint64_t running;
    uint64_t starved; /* of the time enabled, that of the parts that never ran */
    bool measured;    /* it has a part at all */
    bool evicted;     /* it is pinned, and the kernel has ended it */
};

/* Of the whole target, or of one thread. */
struct pt_counts {
    uint32_t pid;
    uint32_t tid;                   /* 0 for the whole, and for what no thread's own counts cover */
    char name[PT_THREAD_NAME_SIZE]; /* raw, and "" if it is unknown */
    bool is_partial;                /* the thread's first counts are among those of tid 0 */
    struct pt_count of[];           /* by counter */
};

struct pt_counts *pt_counts_create(size_t counters); /* the caller frees it with g_free */

/* Adds one thread's or one CPU's part. Each is scaled by its own share of the time, if @scalable.
 */
void pt_count_add(struct pt_count *count, struct pt_counter_totals part, bool scalable);

/* NAN if it was not counted. */
double pt_count_estimate(const struct pt_count *count);

/* NAN if the target never ran. */
double pt_count_running_share(const struct pt_count *count);

struct pt_counter_totals pt_counter_totals_sum(struct pt_counter_totals one,
                                               struct pt_counter_totals other);

/* None of its fields falls below 0. */
struct pt_counter_totals pt_counter_totals_less(struct pt_counter_totals amount,
                                                struct pt_counter_totals base);

/* Adds the reading of another CPU or kind of core. All are enabled together, and run in turn. */
void pt_counter_totals_join(struct pt_counter_totals *totals, struct pt_counter_totals kind);
