#include "tui/snapshot.h"

#include <math.h>

#include "src/profile/wait_rows.h"

struct cached_query {
    enum {
        QUERY_ROWS,
        QUERY_USAGE,
        QUERY_DATA,
        QUERY_TRENDS
    } kind;
    uint32_t of;
    uint32_t subject;
    uint32_t buckets;
    uint64_t from; /* these two for trends */
    uint64_t to;
};

struct answer {
    struct cached_query query;
    void *data;
};

static void answer_clear(void *element)
{
    struct answer *answer = element;

    if (answer->query.kind == QUERY_ROWS)
        pt_rows_destroy(answer->data);
    else if (answer->query.kind == QUERY_DATA)
        pt_data_destroy(answer->data);
    else
        g_free(answer->data);
}

/* Takes over @tree. */
static struct pt_snapshot *create_around(const struct pt_profile *profile,
                                         const struct pt_filter *filter, struct pt_tree *tree)
{
    static uint64_t created;
    struct pt_snapshot *snapshot = g_new0(struct pt_snapshot, 1);

    snapshot->serial = ++created;
    snapshot->profile = profile;
    snapshot->filter = *filter;
    snapshot->longest_cut = UINT64_MAX;
    snapshot->tree = tree;
    snapshot->metric_count = tree->width;
    snapshot->thread_count = pt_profile_count(profile, PT_TABLE_THREADS);
    snapshot->answers = g_array_new(FALSE, FALSE, sizeof(struct answer));
    g_array_set_clear_func(snapshot->answers, answer_clear);
    return snapshot;
}

struct pt_snapshot *pt_snapshot_create(const struct pt_profile *profile,
                                       const struct pt_filter *filter)
{
    struct pt_snapshot *snapshot = create_around(profile, filter, pt_tree_create(profile, filter));

    pt_quality_measure(profile, filter, &snapshot->quality);
    return snapshot;
}

struct pt_snapshot *pt_snapshot_prune(struct pt_snapshot *snapshot)
{
    if (!snapshot->pruning)
        snapshot->pruning = pt_pruning_create(snapshot->profile, snapshot->tree);

    struct pt_tree *tree = pt_pruning_step(snapshot->pruning);
    if (!tree)
        return NULL;
    g_clear_pointer(&snapshot->pruning, pt_pruning_destroy);

    struct pt_snapshot *pruned = create_around(snapshot->profile, &snapshot->filter, tree);
    pruned->filter.hide_glue = true;
    pruned->quality = snapshot->quality;
    return pruned;
}

void pt_snapshot_destroy(struct pt_snapshot *snapshot)
{
    g_array_unref(snapshot->answers);
    pt_inversion_destroy(snapshot->inversion);
    pt_pruning_destroy(snapshot->pruning);
    g_free(snapshot->histories);
    g_free(snapshot->core_use);
    g_clear_pointer(&snapshot->deadlocks, g_ptr_array_unref);
    pt_tree_destroy(snapshot->tree);
    g_free(snapshot);
}

bool pt_snapshot_has_values(const struct pt_snapshot *snapshot, uint32_t metric)
{
    struct pt_wait_metrics waits = pt_wait_metrics_find(snapshot->profile);

    if (pt_profile_metric(snapshot->profile, metric)->kind == PT_METRIC_DERIVED)
        return !isnan(pt_snapshot_total(snapshot, metric).value);
    /* The path follows a chosen thread only once it is ranked by, and is as long as its life. */
    return pt_snapshot_totals(snapshot)[metric == waits.path ? waits.wall : metric].sum;
}

static struct pt_rows *query_rows(const struct pt_snapshot *snapshot, enum pt_rows_of of,
                                  uint32_t function)
{
    switch (of) {
    case PT_ROWS_OF_FUNCTIONS:
        return pt_rows_of_functions(snapshot->tree);
    case PT_ROWS_OF_IMAGES:
        return pt_rows_of_images(snapshot->profile, snapshot->tree);
    case PT_ROWS_OF_THREADS:
        return pt_rows_of_threads(snapshot->profile, &snapshot->filter);
    case PT_ROWS_OF_DATA:
        return pt_rows_of_data(snapshot->profile, &snapshot->filter);
    case PT_ROWS_OF_CALLERS:
        return pt_rows_of_callers(snapshot->tree, function);
    default:
        return pt_rows_of_callees(snapshot->tree, function);
    }
}

static uint64_t *query_trends(struct pt_snapshot *snapshot, struct cached_query query)
{
    const struct pt_rows *functions = NULL;
    struct pt_filter filter = snapshot->filter;
    uint32_t count =
        query.of == PT_TREND_OF_THREADS ? snapshot->thread_count : snapshot->metric_count;

    if (query.of == PT_TREND_OF_FUNCTIONS) {
        functions = pt_snapshot_rows(snapshot, PT_ROWS_OF_FUNCTIONS, 0);
        count = functions->count;
    }

    g_autofree uint32_t *ids = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        ids[i] = functions ? functions->rows[i].id : i;
    filter.from = query.from;
    filter.to = query.to;
    return pt_trend_measure(snapshot->profile, &filter, query.of, query.subject, ids, count,
                            query.buckets);
}

uint32_t pt_snapshot_find_metric(const struct pt_snapshot *snapshot, const char *name)
{
    uint32_t id = pt_profile_find_metric(snapshot->profile, name);

    return id < snapshot->metric_count ? id : PT_NONE;
}

static void *ask(struct pt_snapshot *snapshot, struct cached_query query)
{
    for (guint i = 0; i < snapshot->answers->len; i++) {
        const struct answer *answer = &g_array_index(snapshot->answers, struct answer, i);

        if (memcmp(&answer->query, &query, sizeof(query)) == 0)
            return answer->data;
    }

    struct answer answer = {.query = query};
    if (query.kind == QUERY_ROWS)
        answer.data = query_rows(snapshot, query.of, query.subject);
    else if (query.kind == QUERY_DATA)
        answer.data = pt_data_create(snapshot->profile, &snapshot->filter, query.subject, NULL);
    else if (query.kind == QUERY_USAGE)
        answer.data = pt_thread_usage_measure(snapshot->profile, &snapshot->filter, query.subject);
    else
        answer.data = query_trends(snapshot, query);
    g_array_append_val(snapshot->answers, answer);
    return answer.data;
}

const struct pt_rows *pt_snapshot_rows(struct pt_snapshot *snapshot, enum pt_rows_of of,
                                       uint32_t function)
{
    return ask(snapshot, (struct cached_query){.kind = QUERY_ROWS, .of = of, .subject = function});
}

const struct pt_data *pt_snapshot_data(struct pt_snapshot *snapshot, uint32_t metric)
{
    return ask(snapshot, (struct cached_query){.kind = QUERY_DATA, .subject = metric});
}

const struct pt_history *pt_snapshot_histories(struct pt_snapshot *snapshot)
{
    if (!snapshot->histories)
        snapshot->histories = pt_history_measure(snapshot->profile, &snapshot->filter);
    return snapshot->histories;
}

const GPtrArray *pt_snapshot_deadlocks(struct pt_snapshot *snapshot)
{
    if (!snapshot->deadlocks)
        snapshot->deadlocks = pt_deadlocks_find(snapshot->profile, &snapshot->filter);
    return snapshot->deadlocks;
}

const struct pt_core_use *pt_snapshot_core_use(struct pt_snapshot *snapshot)
{
    uint32_t idleness = pt_snapshot_find_metric(snapshot, PT_IDLENESS_METRIC);

    if (!snapshot->core_use) {
        snapshot->core_use = g_new(struct pt_core_use, 1);
        pt_core_use_measure(snapshot->profile, &snapshot->filter,
                            idleness == PT_NONE ? 0 : pt_snapshot_totals(snapshot)[idleness].sum,
                            snapshot->core_use);
    }
    return snapshot->core_use;
}

uint64_t pt_snapshot_longest_cut(struct pt_snapshot *snapshot)
{
    if (snapshot->longest_cut == UINT64_MAX)
        snapshot->longest_cut = pt_filter_longest_cut(&snapshot->filter, snapshot->profile);
    return snapshot->longest_cut;
}

struct pt_inversion *pt_snapshot_inversion(struct pt_snapshot *snapshot)
{
    if (!snapshot->inversion) {
        snapshot->inversion = pt_inversion_create(snapshot->tree);
        pt_inversion_unfold(snapshot->inversion, 0);
    }
    return snapshot->inversion;
}

const struct pt_tree *pt_snapshot_tree(struct pt_snapshot *snapshot, bool inverted)
{
    return inverted ? pt_inversion_tree(pt_snapshot_inversion(snapshot)) : snapshot->tree;
}

const struct pt_thread_usage *pt_snapshot_usage(struct pt_snapshot *snapshot, uint32_t metric)
{
    return ask(snapshot, (struct cached_query){.kind = QUERY_USAGE, .subject = metric});
}

const uint64_t *pt_snapshot_trends(struct pt_snapshot *snapshot, enum pt_trend_of of,
                                   uint32_t metric, uint32_t buckets)
{
    return ask(snapshot, (struct cached_query){QUERY_TRENDS, of, metric, buckets,
                                               snapshot->filter.from, snapshot->filter.to});
}

const uint64_t *pt_snapshot_lanes(struct pt_snapshot *snapshot, uint64_t from, uint64_t to,
                                  uint32_t metric, uint32_t buckets)
{
    return ask(snapshot,
               (struct cached_query){QUERY_TRENDS, PT_TREND_OF_THREADS, metric, buckets, from, to});
}

bool pt_snapshot_work_ahead(struct pt_snapshot *snapshot, uint32_t metric)
{
    guint known = snapshot->answers->len;

    pt_snapshot_rows(snapshot, PT_ROWS_OF_FUNCTIONS, 0);
    if (snapshot->answers->len == known)
        pt_snapshot_trends(snapshot, PT_TREND_OF_FUNCTIONS, metric, PT_TREND_BUCKETS);
    if (snapshot->answers->len == known)
        pt_snapshot_rows(snapshot, PT_ROWS_OF_IMAGES, 0);
    if (snapshot->answers->len == known)
        pt_snapshot_usage(snapshot, metric);
    if (snapshot->answers->len == known && !snapshot->inversion)
        return pt_snapshot_inversion(snapshot);
    if (snapshot->answers->len == known)
        pt_snapshot_rows(snapshot, PT_ROWS_OF_THREADS, 0);
    return snapshot->answers->len > known;
}

void pt_snapshot_metric_trend(struct pt_snapshot *snapshot, uint32_t metric,
                              double trend[PT_TREND_BUCKETS])
{
    const uint64_t *sums = pt_snapshot_trends(snapshot, PT_TREND_OF_METRICS, 0, PT_TREND_BUCKETS);
    const struct pt_cell *totals = pt_snapshot_totals(snapshot);

    for (int bucket = 0; bucket < PT_TREND_BUCKETS; bucket++) {
        struct pt_cell cells[PT_MAX_METRICS] = {0};

        /* A trend has sums only; samples are taken to be spread as the sums are. */
        for (uint32_t id = 0; id < snapshot->metric_count; id++) {
            cells[id].sum = sums[id * PT_TREND_BUCKETS + bucket];
            if (totals[id].sum)
                cells[id].samples = (double)totals[id].samples * cells[id].sum / totals[id].sum;
        }
        trend[bucket] = pt_metric_value(snapshot->profile, metric, cells);
    }
}
