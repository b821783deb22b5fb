/* The critical path of a thread. No log holds it, because it depends on the thread and on wake-ups
 * that are yet to come. pt_filter_scan adds it to the samples. */
#pragma once

#include "src/profile/query.h"
#include "src/profile/wait_rows.h"

#define PT_WHY_NO_WAKE_UPS "wake-ups cannot be seen without root and BPF"

struct pt_path {
    /* Of struct pt_sample, in no order. Each has the thread in which the time was spent, and the
     * metric `run-queue`, `off-cpu`, or `wall` for running. Empty where wake-ups were not seen. */
    GArray *pieces;
    uint32_t thread;     /* the first that was followed, under its latest name; or PT_NONE */
    uint32_t threads;    /* merged runs have a main thread each */
    bool is_provisional; /* it ends in a child that has not yet woken its parent */
};

/* Heeds the filter's range and .followed only. The result lasts until the next query. */
const struct pt_path *pt_path_of(const struct pt_profile *profile, const struct pt_filter *filter);

/* Turns the filter's choice of a thread or process into the choice of whose path to follow, which
 * may lead through any thread. Of several that match, it takes the one with the most samples. */
void pt_filter_follow(struct pt_filter *filter, const struct pt_profile *profile);

/* The same, only if @metric is the critical path. */
void pt_filter_follow_for(struct pt_filter *filter, const struct pt_profile *profile,
                          uint32_t metric);
