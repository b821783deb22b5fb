/* Folds cold contexts. A cold stack keeps its callers as far as they are warm, then has "[folded]",
 * and then its innermost frame. So self values, and the totals of what is warm, stay as they were.
 */
#include "src/profile/internal.h"

#define FOLDED_BIT (UINT32_C(1) << 31)
/* What the screen shows by default is the last to go. */
#define RECENT_TIME (10 * PT_SECOND)
#define RECENT_FAVOUR 1024
/* An innermost frame is kept unless it is this much colder than the coldest context that is. */
#define LEAF_FAVOUR 64

struct pt_renumbering {
    uint32_t count;
    uint32_t ids[]; /* with FOLDED_BIT for a context that was not kept */
};

struct shedding {
    struct pt_profile *profile;
    GArray *old;           /* of struct pt_context */
    uint64_t *warmth;      /* by old context: of the samples in it and below it */
    uint64_t *leaf_warmth; /* by location: of the samples that ended there */
    uint64_t least_warmth;
    struct pt_renumbering *renumbering;
};

static const struct pt_context *old_context(const struct shedding *shedding, uint32_t id)
{
    return &g_array_index(shedding->old, struct pt_context, id);
}

static void add_warmth(void *user, const struct pt_sample *rows, size_t count)
{
    struct shedding *shedding = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        bool recent = row->time + RECENT_TIME >= shedding->profile->end;
        uint64_t warmth = (uint64_t)row->count * (recent ? RECENT_FAVOUR : 1);

        shedding->warmth[row->context] += warmth;
        shedding->leaf_warmth[old_context(shedding, row->context)->location] += warmth;
    }
}

static void measure_warmth(struct shedding *shedding)
{
    pt_profile_scan(shedding->profile, PT_LOG_SAMPLES, 0, PT_TIME_END, add_warmth, shedding);
    for (uint32_t id = shedding->old->len - 1; id > PT_CONTEXT_ROOT; id--)
        shedding->warmth[old_context(shedding, id)->parent] += shedding->warmth[id];
}

uint32_t pt_profile_folded_context(struct pt_profile *profile, uint32_t context)
{
    if (!profile->folded_location)
        profile->folded_location = pt_bounds_marker(profile, "[folded]");
    if (pt_profile_context(profile, context)->location == profile->folded_location)
        return context;
    return pt_profile_intern_context(profile, context, profile->folded_location);
}

uint32_t pt_renumber(const struct pt_renumbering *renumbering, uint32_t context, bool *folded)
{
    if (context >= renumbering->count)
        return PT_NONE;
    if (renumbering->ids[context] & FOLDED_BIT)
        *folded = true;
    return renumbering->ids[context] & ~FOLDED_BIT;
}

/* Where the samples of an old context go. */
static uint32_t destination(struct shedding *shedding, uint32_t old)
{
    bool folded = false;
    uint32_t context = pt_renumber(shedding->renumbering, old, &folded);
    uint32_t leaf = old_context(shedding, old)->location;

    if (!folded)
        return context;
    context = pt_profile_folded_context(shedding->profile, context);
    if (leaf == shedding->profile->folded_location ||
        shedding->leaf_warmth[leaf] < shedding->least_warmth / LEAF_FAVOUR)
        return context;
    return pt_profile_intern_context(shedding->profile, context, leaf);
}

static void keep_warm_contexts(struct shedding *shedding)
{
    uint32_t *ids = shedding->renumbering->ids;

    pt_stacks_clear_contexts(shedding->profile);
    ids[PT_CONTEXT_ROOT] = PT_CONTEXT_ROOT;
    ids[PT_CONTEXT_TRUNCATED] = PT_CONTEXT_TRUNCATED;
    for (uint32_t id = PT_CONTEXT_TRUNCATED + 1; id < shedding->old->len; id++) {
        const struct pt_context *old = old_context(shedding, id);

        ids[id] =
            shedding->warmth[id] < shedding->least_warmth
                ? ids[old->parent] | FOLDED_BIT
                : pt_profile_intern_context(shedding->profile, ids[old->parent], old->location);
    }
}

static void visit_destinations(void *shedding, const struct pt_sample *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        destination(shedding, rows[i].context);
}

static size_t count_merged_rows(struct shedding *shedding)
{
    const struct pt_profile *profile = shedding->profile;
    const GArray *merged = profile->logs[PT_LOG_SAMPLES].folded;
    struct pt_int_map seen = {0};

    for (uint32_t i = 0; i < merged->len; i++) {
        struct pt_sample row = g_array_index(merged, struct pt_sample, i);

        row.context = destination(shedding, row.context);
        pt_int_map_intern(&seen, pt_profile_merge_hash(profile, PT_LOG_SAMPLES, &row), 1);
    }

    size_t count = seen.count;
    pt_int_map_clear(&seen);
    return count;
}

/* Builds the contexts that least_warmth leaves, and tells whether they leave room to grow. */
static bool try_threshold(struct shedding *shedding)
{
    struct pt_profile *profile = shedding->profile;
    uint32_t room = profile->bounds.contexts / 2;
    uint32_t warm = 0;
    bool last = shedding->least_warmth / LEAF_FAVOUR > shedding->warmth[PT_CONTEXT_ROOT];

    for (uint32_t id = 0; id < shedding->old->len; id++)
        warm += shedding->warmth[id] >= shedding->least_warmth;
    if (warm > room && !last)
        return false;

    keep_warm_contexts(shedding);
    pt_profile_scan(profile, PT_LOG_SAMPLES, 0, PT_TIME_END, visit_destinations, shedding);
    return last || (pt_profile_count(profile, PT_TABLE_CONTEXTS) <= room &&
                    count_merged_rows(shedding) <= profile->bounds.merged_rows / 2);
}

static void move_row(void *shedding, uint32_t *thread, uint32_t *context)
{
    *context = destination(shedding, *context);
}

struct pt_renumbering *pt_shed_contexts(struct pt_profile *profile)
{
    g_autoptr(GArray) old = g_array_copy(profile->tables[PT_TABLE_CONTEXTS].rows);
    g_autofree uint64_t *warmth = g_new0(uint64_t, old->len);
    g_autofree uint64_t *leaf_warmth =
        g_new0(uint64_t, pt_profile_count(profile, PT_TABLE_LOCATIONS));
    struct shedding shedding = {profile, old, warmth, leaf_warmth, .least_warmth = 1};

    shedding.renumbering = g_malloc(sizeof(*shedding.renumbering) + old->len * sizeof(uint32_t));
    shedding.renumbering->count = old->len;
    measure_warmth(&shedding);
    while (!try_threshold(&shedding))
        shedding.least_warmth *= 2;

    pt_row_log_rewrite(&profile->logs[PT_LOG_SAMPLES], move_row, &shedding);
    pt_profile_merge_again(profile, PT_LOG_SAMPLES);
    /* With very many threads and metrics, no folding of stacks is enough. */
    profile->unsheddable_rows = profile->logs[PT_LOG_SAMPLES].folded->len;
    pt_bounds_note(profile, "to bound memory, the middle of rare stacks is shown as [folded]");
    return shedding.renumbering;
}
