/* Decides when a profile with bounds makes room, and how. */
#include "src/profile/internal.h"
#include "src/profile/path_cache.h"

/* Holders of contexts get this long to restore them, and a screen to move on, before names go. */
#define NAMES_DELAY (10 * PT_SECOND)
#define LEAST_TEXT_GROWTH (4 << 20)

void pt_profile_set_follower(struct pt_profile *profile, const struct pt_follower *follower)
{
    profile->follower = follower ? *follower : (struct pt_follower){0};
}

bool pt_profile_is_recorded(const struct pt_profile *profile)
{
    return profile->bounds.takes_all || profile->bounds.window;
}

static void keep_main_threads(void *user, const struct pt_sample *rows, size_t count)
{
    struct pt_profile *profile = user;
    struct pt_wait_metrics metrics = pt_wait_metrics_find(profile);

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (pt_wait_row_kind(&metrics, row) == PT_WAIT_ROW_SETTLED)
            pt_log_blocks_append(profile->logs[PT_LOG_WAITS].folded, 0, row);
    }
}

static void drop_old_rows(struct pt_profile *profile)
{
    uint64_t oldest = profile->end - MIN(profile->end, profile->bounds.window);

    for (enum pt_log log = 0; log < PT_LOGS; log++) {
        GPtrArray *blocks = profile->logs[log].blocks;
        uint32_t old = 0;

        while (old < blocks->len && ((struct pt_log_block *)blocks->pdata[old])->latest < oldest)
            old++;
        if (!old)
            continue;
        if (log == PT_LOG_WAITS)
            pt_log_blocks_scan(blocks, old, keep_main_threads, profile);
        g_ptr_array_remove_range(blocks, 0, old);
        pt_path_forget(profile->path_cache);
    }
}

/* What is left after a compaction may itself be past the bound. */
static bool exceeds(size_t size, size_t bound, size_t left)
{
    return size > MAX(bound, 2 * left);
}

static bool has_too_many_threads(const struct pt_profile *profile)
{
    return exceeds(profile->ended.threads->len, profile->bounds.ended_threads,
                   profile->compacted.threads);
}

static bool has_too_many_merged_rows(const struct pt_profile *profile)
{
    return exceeds(pt_count_merged_rows(profile), profile->bounds.merged_rows,
                   profile->compacted.merged_rows);
}

static bool has_too_many_accesses(const struct pt_profile *profile)
{
    const struct pt_bounds *bounds = &profile->bounds;

    return exceeds(pt_profile_count(profile, PT_TABLE_ACCESSES),
                   bounds->window ? bounds->contexts : bounds->names / 4,
                   profile->compacted.accesses);
}

static bool has_too_many_contexts(const struct pt_profile *profile)
{
    return exceeds(pt_profile_count(profile, PT_TABLE_CONTEXTS), profile->bounds.contexts,
                   profile->compacted.contexts) ||
           has_too_many_merged_rows(profile) ||
           (!profile->names_due &&
            exceeds(profile->ended.locations->len, pt_bounds_released_locations(&profile->bounds),
                    profile->compacted.locations));
}

static bool has_unused_names(const struct pt_profile *profile)
{
    if (profile->names_due)
        return profile->end >= profile->names_due;
    return profile->string_bytes > profile->compacted.text_bytes +
                                       MAX(LEAST_TEXT_GROWTH, profile->compacted.text_bytes / 2);
}

/* Rows that differ in their access do not merge, and cold lines are missed less than stacks. */
static bool compact_accesses(struct pt_profile *profile)
{
    bool compacted = false;

    while (has_too_many_accesses(profile) || has_too_many_merged_rows(profile)) {
        bool gained = pt_compact_accesses(profile);

        compacted |= gained;
        if (!gained || profile->bounds.window) {
            profile->compacted.accesses = pt_profile_count(profile, PT_TABLE_ACCESSES);
            break;
        }
    }
    return compacted;
}

struct pt_renumbering *pt_profile_compact(struct pt_profile *profile)
{
    const struct pt_follower *follower = &profile->follower;
    struct pt_renumbering *renumbering = NULL;
    uint32_t renumbered = 0;

    if (!profile->bounded)
        return NULL;
    if (profile->bounds.window)
        drop_old_rows(profile);
    if (!has_too_many_threads(profile) && !has_too_many_accesses(profile) &&
        !has_too_many_contexts(profile) && !has_unused_names(profile))
        return NULL;
    if (follower->catch_up && !follower->catch_up(follower->user))
        return NULL;

    if (has_too_many_threads(profile))
        pt_compact_threads(profile);
    if (has_unused_names(profile)) {
        pt_compact_names(profile);
        profile->names_due = 0;
    }
    if (compact_accesses(profile))
        renumbered |= 1 << PT_TABLE_ACCESSES;
    if (has_too_many_contexts(profile)) {
        renumbering = pt_compact_contexts(profile);
        renumbered |= 1 << PT_TABLE_CONTEXTS;
        profile->names_due = profile->names_due ?: profile->end + NAMES_DELAY;
    }
    if (follower->compacted)
        follower->compacted(follower->user, renumbered);
    return renumbering;
}
