/* The answers to queries under one filter, kept until the next refresh so that a key press need
 * not ask again. The caller holds the profile's lock; the snapshot owns all that it returns. */
#pragma once

#include "src/profile/data.h"
#include "src/profile/deadlocks.h"
#include "src/profile/inversion.h"
#include "src/profile/pruning.h"
#include "src/profile/rows.h"
#include "src/profile/totals.h"
#include "src/profile/waiting.h"

#define PT_TREND_BUCKETS 8

enum pt_rows_of {
    PT_ROWS_OF_FUNCTIONS,
    PT_ROWS_OF_IMAGES,
    PT_ROWS_OF_THREADS,
    PT_ROWS_OF_DATA,
    PT_ROWS_OF_CALLERS, /* these two take a function */
    PT_ROWS_OF_CALLEES,
};

struct pt_snapshot {
    const struct pt_profile *profile;
    uint64_t serial; /* tells it from every other snapshot; never 0 */
    struct pt_filter filter;
    struct pt_tree *tree;
    struct pt_quality quality;
    uint32_t metric_count; /* what the profile has gained since is not in here */
    uint32_t thread_count;

    bool is_unused; /* made ahead for a selected row, and not yet asked for */

    /* Made on first use, by the functions below. */
    GArray *answers; /* to the queries that have arguments */
    struct pt_inversion *inversion;
    struct pt_history *histories;
    struct pt_core_use *core_use;
    GPtrArray *deadlocks;
    uint64_t longest_cut;
    struct pt_pruning *pruning; /* of the tree, while that is under way */
};

struct pt_snapshot *pt_snapshot_create(const struct pt_profile *profile,
                                       const struct pt_filter *filter);
/* Takes one short step towards the same snapshot with glue hidden, and returns that after the last
 * step. It is then the caller's. Only for a profile of which pt_pruning_is_exact() holds. */
struct pt_snapshot *pt_snapshot_prune(struct pt_snapshot *snapshot);
void pt_snapshot_destroy(struct pt_snapshot *snapshot);

static inline const struct pt_cell *pt_snapshot_totals(const struct pt_snapshot *snapshot)
{
    return pt_tree_total(snapshot->tree, 0);
}

static inline struct pt_total pt_snapshot_total(const struct pt_snapshot *snapshot, uint32_t metric)
{
    return pt_total_of(snapshot->profile, &snapshot->quality, pt_snapshot_totals(snapshot), metric);
}

/* Whether ranking by @metric would show anything. */
bool pt_snapshot_has_values(const struct pt_snapshot *snapshot, uint32_t metric);

const struct pt_rows *pt_snapshot_rows(struct pt_snapshot *snapshot, enum pt_rows_of of,
                                       uint32_t function);
uint64_t pt_snapshot_longest_cut(struct pt_snapshot *snapshot);
struct pt_inversion *pt_snapshot_inversion(struct pt_snapshot *snapshot);
/* An inverted one reaches as far as the inversion has been unfolded. */
const struct pt_tree *pt_snapshot_tree(struct pt_snapshot *snapshot, bool inverted);

/* PT_NONE unless the snapshot has it. */
uint32_t pt_snapshot_find_metric(const struct pt_snapshot *snapshot, const char *name);

const struct pt_core_use *pt_snapshot_core_use(struct pt_snapshot *snapshot);

const GPtrArray *pt_snapshot_deadlocks(struct pt_snapshot *snapshot); /* as pt_deadlocks_find() */
const struct pt_data *pt_snapshot_data(struct pt_snapshot *snapshot, uint32_t metric);

/* These two are by thread id. */
const struct pt_history *pt_snapshot_histories(struct pt_snapshot *snapshot);
const struct pt_thread_usage *pt_snapshot_usage(struct pt_snapshot *snapshot, uint32_t metric);

/* A series of @buckets for each row of functions, in their order; or for each thread or metric. */
const uint64_t *pt_snapshot_trends(struct pt_snapshot *snapshot, enum pt_trend_of of,
                                   uint32_t metric, uint32_t buckets);

/* The same for each thread, over another stretch of time than the snapshot's. */
const uint64_t *pt_snapshot_lanes(struct pt_snapshot *snapshot, uint64_t from, uint64_t to,
                                  uint32_t metric, uint32_t buckets);

/* Answers one of the dear questions that another view would ask. False once none is left. */
bool pt_snapshot_work_ahead(struct pt_snapshot *snapshot, uint32_t metric);

/* How any metric went over time, a derived one too. */
void pt_snapshot_metric_trend(struct pt_snapshot *snapshot, uint32_t metric,
                              double trend[PT_TREND_BUCKETS]);
