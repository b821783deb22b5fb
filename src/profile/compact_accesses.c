/* Takes the cache lines of cold accesses. Their samples keep their data, fields and levels. */
#include "src/profile/internal.h"

#define FEW_LINES 256
/* What the screen shows by default is the last to go. */
#define RECENT_TIME (10 * PT_SECOND)
#define RECENT_FAVOUR 1024

struct weighing {
    const struct pt_profile *profile;
    uint64_t *warmth; /* by access */
};

static bool has_line(const struct pt_cache_access *access)
{
    return access->line || access->shared;
}

static void add_warmth(void *user, const struct pt_sample *rows, size_t count)
{
    struct weighing *weighing = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        bool recent = row->time + RECENT_TIME >= weighing->profile->end;

        if (row->access && has_line(pt_profile_access(weighing->profile, row->access - 1)))
            weighing->warmth[row->access - 1] +=
                (uint64_t)row->count * (recent ? RECENT_FAVOUR : 1);
    }
}

static uint64_t least_warmth(const uint64_t *warmth, uint32_t count, uint32_t room)
{
    for (uint64_t least = 1;; least *= 2) {
        uint32_t warm = 0;

        for (uint32_t id = 0; id < count; id++)
            warm += warmth[id] >= least;
        if (warm <= room)
            return least;
    }
}

static uint32_t new_id(void *ids, uint32_t id)
{
    return ((const uint32_t *)ids)[id];
}

bool pt_compact_accesses(struct pt_profile *profile)
{
    struct pt_profile_table *table = &profile->tables[PT_TABLE_ACCESSES];
    uint32_t count = table->rows->len, lines = 0;

    for (uint32_t id = 0; id < count; id++)
        lines += has_line(pt_profile_access(profile, id));
    /* Those without a line stay, so where they are most of the table this would gain little. */
    if (lines < MAX(FEW_LINES, count / 4))
        return false;

    g_autoptr(GArray) old = g_array_copy(table->rows);
    g_autofree uint64_t *warmth = g_new0(uint64_t, count);
    g_autofree uint32_t *ids = g_new(uint32_t, count);
    pt_profile_scan_since(profile, PT_LOG_SAMPLES, 0, add_warmth,
                          &(struct weighing){profile, warmth});

    uint64_t least = profile->bounds.window ? 1 : least_warmth(warmth, count, lines / 4);
    g_array_set_size(table->rows, 0);
    pt_int_map_clear(&table->ids);
    profile->bounded = false;
    for (uint32_t id = 0; id < count; id++) {
        struct pt_cache_access *access = &g_array_index(old, struct pt_cache_access, id);

        if (warmth[id] < least)
            access->line = access->shared = access->position = access->offset = 0;
        ids[id] = pt_profile_intern_access(profile, access);
    }
    profile->bounded = true;
    pt_row_log_rewrite(&profile->logs[PT_LOG_SAMPLES], PT_TABLE_ACCESSES, new_id, ids);
    pt_profile_merge_rows(profile, PT_LOG_SAMPLES, 0);
    pt_compaction_note(profile, "to bound memory, rarely touched cache lines are left out");
    return true;
}
