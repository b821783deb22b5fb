#include "src/profile/critical_path.h"

#include "src/profile/internal.h"
#include "src/profile/path_cache.h"
#include "src/profile/path_walk.h"

const struct pt_path *pt_path_of(const struct pt_profile *profile, const struct pt_filter *filter)
{
    struct pt_path_cache *cache = profile->path_cache;
    struct pt_path_key key = {MAX(filter->from, pt_profile_start(profile)),
                              MIN(filter->to, profile->end + 1),
                              filter->followed,
                              profile->end,
                              profile->logs[PT_LOG_SAMPLES].position,
                              profile->logs[PT_LOG_WAITS].position,
                              pt_profile_count(profile, PT_TABLE_METRICS)};

    if (!cache->path.pieces || memcmp(&key, &cache->key, sizeof(key)) != 0) {
        pt_path_forget(cache);
        cache->path = pt_path_walk(profile, filter->followed, filter->from, filter->to);
        cache->key = key;
    }
    return &cache->path;
}

void pt_path_scan(const struct pt_profile *profile, const struct pt_filter *filter,
                  const struct pt_thread_choice *threads, pt_rows_fn *visit, void *user)
{
    uint32_t metric = pt_wait_metrics_find(profile).path;
    if (metric == PT_NONE)
        return;

    /* A visitor may ask for another path meanwhile. */
    g_autoptr(GArray) pieces = g_array_ref(pt_path_of(profile, filter)->pieces);
    struct pt_sample batch[PT_SCAN_BATCH];
    size_t count = 0;

    for (guint i = 0; i < pieces->len; i++) {
        const struct pt_sample *piece = &g_array_index(pieces, struct pt_sample, i);

        if (!threads || threads->takes[piece->thread])
            batch[count++] = (struct pt_sample){piece->time,
                                                piece->value,
                                                piece->length,
                                                piece->count,
                                                metric,
                                                piece->thread,
                                                .context = piece->context};
        if (count && (count == PT_SCAN_BATCH || i + 1 == pieces->len)) {
            visit(user, batch, count);
            count = 0;
        }
    }
}

struct settling {
    struct pt_wait_metrics metrics;
    uint64_t until;
    uint32_t main;
};

static void find_settled(void *user, const struct pt_sample *rows, size_t count)
{
    struct settling *settled = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (pt_wait_row_kind(&settled->metrics, row) == PT_WAIT_ROW_SETTLED) {
            settled->until = MAX(settled->until, row->time);
            settled->main = row->other_thread - 1;
        }
    }
}

bool pt_path_settle(struct pt_profile *profile, uint64_t time)
{
    struct settling settled = {pt_wait_metrics_find(profile), pt_profile_start(profile), PT_NONE};
    GPtrArray *folded = profile->logs[PT_LOG_WAITS].folded;

    if (settled.metrics.path == PT_NONE)
        return false;
    pt_profile_scan_since(profile, PT_LOG_WAITS, 0, find_settled, &settled);
    time = MIN(time, profile->end) / PT_MICROSECOND * PT_MICROSECOND;
    if (time <= settled.until)
        return true;

    g_autoptr(GArray) pieces = pt_path_walk(profile, PT_NONE, settled.until, time).pieces;
    struct pt_sample mark =
        pt_row_of_main_thread(&settled.metrics, settled.main, time, time - settled.until);

    for (guint i = 0; i < pieces->len; i++) {
        const struct pt_sample *piece = &g_array_index(pieces, struct pt_sample, i);

        pt_log_blocks_append(folded, 0, piece);
    }
    /* A stack of its own keeps its length from spreading to a piece that it is merged with. */
    mark.context = PT_CONTEXT_TRUNCATED;
    pt_log_blocks_append(folded, 0, &mark);
    pt_path_forget(profile->path_cache);
    return true;
}
