/* Folds cold contexts. A cold stack keeps its callers as far as they are warm, then has "[folded]",
 * and then its innermost frame. So self values, and the totals of what is warm, are unchanged. */
#include "src/profile/internal.h"

#define FOLDED_BIT (UINT32_C(1) << 31)
/* What the screen shows by default is the last to go. */
#define RECENT_TIME (10 * PT_SECOND)
#define RECENT_FAVOUR 1024
/* An innermost frame is kept unless it is this much colder than the coldest context that is. */
#define LEAF_FAVOUR 64
/* So many branch records are as warm as one sample, or they would crowd out the stacks. */
#define RECORDS_PER_SAMPLE 32

static const enum pt_log logs_with_stacks[] = {PT_LOG_SAMPLES, PT_LOG_WAITS, PT_LOG_BRANCHES,
                                               PT_LOG_DEADLOCKS};

struct pt_renumbering {
    uint32_t count;
    uint32_t last_era;      /* a location of a later one has only taken over the id */
    struct pt_context *old; /* these lie behind the ids */
    uint32_t ids[];         /* with FOLDED_BIT for a context that was not kept */
};

struct compaction {
    struct pt_profile *profile;
    uint64_t *warmth;      /* by old context: of the samples in it and below it */
    uint64_t *leaf_warmth; /* by location: of the samples that ended there */
    bool *has_rows;        /* by old context */
    uint64_t least_warmth;
    uint32_t unnamed;    /* the location for cold leaves without a name; 0 until it is needed */
    uint64_t row_warmth; /* of the row that is being measured */
    enum pt_log log;     /* that is being counted */
    struct pt_int_map merged; /* the hashes of its merged rows */
    struct pt_renumbering *renumbering;
};

static const struct pt_context *old_context(const struct compaction *compaction, uint32_t id)
{
    return &compaction->renumbering->old[id];
}

static uint32_t warm_context(void *user, uint32_t context)
{
    struct compaction *compaction = user;

    compaction->has_rows[context] = true;
    compaction->warmth[context] += compaction->row_warmth;
    compaction->leaf_warmth[old_context(compaction, context)->location] += compaction->row_warmth;
    return context;
}

static void add_warmth(void *user, const struct pt_sample *rows, size_t count)
{
    struct compaction *compaction = user;

    for (size_t i = 0; i < count; i++) {
        struct pt_sample row = rows[i];
        bool recent = row.time + RECENT_TIME >= compaction->profile->end;

        compaction->row_warmth = (uint64_t)row.count * (recent ? RECENT_FAVOUR : 1);
        if (compaction->log == PT_LOG_BRANCHES)
            compaction->row_warmth = MAX(compaction->row_warmth / RECORDS_PER_SAMPLE, 1);
        pt_sample_rewrite(&row, PT_TABLE_CONTEXTS, warm_context, compaction);
    }
}

static void measure_warmth(struct compaction *compaction)
{
    for (size_t i = 0; i < G_N_ELEMENTS(logs_with_stacks); i++) {
        compaction->log = logs_with_stacks[i];
        pt_profile_scan_since(compaction->profile, compaction->log, 0, add_warmth, compaction);

        GHashTableIter each;
        struct pt_sample *ongoing;
        g_hash_table_iter_init(&each, compaction->profile->logs[compaction->log].ongoing);
        compaction->row_warmth = RECENT_FAVOUR;
        while (g_hash_table_iter_next(&each, (void **)&ongoing, NULL))
            warm_context(compaction, ongoing->context);
    }
    for (uint32_t id = compaction->renumbering->count - 1; id > PT_CONTEXT_ROOT; id--)
        compaction->warmth[old_context(compaction, id)->parent] += compaction->warmth[id];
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

static uint32_t intern_again(struct pt_profile *profile, const struct pt_renumbering *renumbering,
                             uint32_t parent, uint32_t location)
{
    return pt_profile_location(profile, location)->era > renumbering->last_era
               ? pt_profile_folded_context(profile, parent)
               : pt_profile_intern_context(profile, parent, location);
}

uint32_t pt_profile_rebuild_context(struct pt_profile *profile,
                                    const struct pt_renumbering *renumbering, uint32_t context)
{
    if (context >= renumbering->count)
        return PT_NONE;

    g_autoptr(GArray) locations = g_array_new(false, false, sizeof(uint32_t));
    for (; context != PT_CONTEXT_ROOT; context = renumbering->old[context].parent)
        g_array_append_val(locations, renumbering->old[context].location);
    for (uint32_t i = locations->len; i-- > 0;)
        context =
            intern_again(profile, renumbering, context, g_array_index(locations, uint32_t, i));
    return context;
}

uint32_t pt_profile_restore_context(struct pt_profile *profile, struct pt_renumbering *renumbering,
                                    uint32_t context)
{
    uint32_t *ids = renumbering->ids;

    if (context >= renumbering->count)
        return PT_NONE;
    if (!(ids[context] & FOLDED_BIT))
        return ids[context];

    g_autoptr(GArray) lacking = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t id = context; ids[id] & FOLDED_BIT; id = renumbering->old[id].parent)
        g_array_append_val(lacking, id);
    for (uint32_t i = lacking->len; i-- > 0;) {
        uint32_t id = g_array_index(lacking, uint32_t, i);
        const struct pt_context *old = &renumbering->old[id];

        ids[id] = intern_again(profile, renumbering, ids[old->parent], old->location);
    }
    /* No compaction could free them, so they must not bring on the next. */
    profile->compacted.contexts += lacking->len;
    return ids[context];
}

/* Keeps the share of samples that have a name right. */
static uint32_t unnamed_leaf(struct pt_profile *profile)
{
    struct pt_function function = {PT_IMAGE_MARKERS, PT_FUNCTION_UNNAMED, .name = "[unknown]"};

    return pt_profile_intern_logical(
        profile, &(struct pt_frame){.function = pt_profile_intern_function(profile, &function)});
}

/* Where the samples of an old context go. */
static uint32_t destination(void *user, uint32_t old)
{
    struct compaction *compaction = user;
    bool folded = false;
    uint32_t context = pt_renumber(compaction->renumbering, old, &folded);
    uint32_t leaf = old_context(compaction, old)->location;

    if (!folded)
        return context;
    context = pt_profile_folded_context(compaction->profile, context);
    if (leaf == compaction->profile->folded_location)
        return context;
    if (compaction->leaf_warmth[leaf] < compaction->least_warmth / LEAF_FAVOUR) {
        const struct pt_location *location = pt_profile_location(compaction->profile, leaf);

        if (!location->frame_count ||
            !pt_function_has_flags(compaction->profile, location->frames->function,
                                   PT_FUNCTION_UNNAMED))
            return context;
        leaf = compaction->unnamed = compaction->unnamed ?: unnamed_leaf(compaction->profile);
    }
    return pt_profile_intern_context(compaction->profile, context, leaf);
}

static void keep_warm_contexts(struct compaction *compaction)
{
    uint32_t *ids = compaction->renumbering->ids;

    pt_stacks_clear_contexts(compaction->profile);
    ids[PT_CONTEXT_ROOT] = PT_CONTEXT_ROOT;
    ids[PT_CONTEXT_TRUNCATED] = PT_CONTEXT_TRUNCATED;
    for (uint32_t id = PT_CONTEXT_TRUNCATED + 1; id < compaction->renumbering->count; id++) {
        const struct pt_context *old = old_context(compaction, id);

        ids[id] =
            compaction->warmth[id] < compaction->least_warmth
                ? ids[old->parent] | FOLDED_BIT
                : pt_profile_intern_context(compaction->profile, ids[old->parent], old->location);
    }
}

static void hash_destinations(void *user, const struct pt_sample *rows, size_t count)
{
    struct compaction *compaction = user;

    for (size_t i = 0; i < count; i++) {
        struct pt_sample row = rows[i];

        pt_sample_rewrite(&row, PT_TABLE_CONTEXTS, destination, compaction);
        pt_int_map_intern(&compaction->merged,
                          pt_profile_merge_hash(compaction->profile, compaction->log, &row), 1);
    }
}

/* How many there would be after the compaction. */
static size_t predict_merged_rows(struct compaction *compaction)
{
    size_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(logs_with_stacks); i++) {
        const GPtrArray *folded = compaction->profile->logs[logs_with_stacks[i]].folded;

        compaction->log = logs_with_stacks[i];
        pt_log_blocks_scan(folded, folded->len, hash_destinations, compaction);
        count += compaction->merged.count;
        pt_int_map_clear(&compaction->merged);
    }
    return count;
}

static uint32_t count_released_in_use(const struct pt_profile *profile)
{
    const GArray *released = profile->ended.locations;
    g_autofree bool *used = g_new0(bool, pt_profile_count(profile, PT_TABLE_LOCATIONS));
    uint32_t count = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_CONTEXTS); id++)
        used[pt_profile_context(profile, id)->location] = true;
    for (uint32_t i = 0; i < released->len; i++)
        count += used[g_array_index(released, uint32_t, i)];
    return count;
}

/* Builds the contexts that least_warmth leaves, and tells whether they leave room to grow. */
static bool try_threshold(struct compaction *compaction)
{
    struct pt_profile *profile = compaction->profile;
    uint32_t room = profile->bounds.contexts / 2;
    uint32_t warm = 0;
    bool last = profile->bounds.window ||
                compaction->least_warmth / LEAF_FAVOUR > compaction->warmth[PT_CONTEXT_ROOT];

    for (uint32_t id = 0; id < compaction->renumbering->count; id++)
        warm += compaction->warmth[id] >= compaction->least_warmth;
    if (warm > room && !last)
        return false;

    keep_warm_contexts(compaction);
    for (uint32_t id = 0; id < compaction->renumbering->count; id++) {
        if (compaction->has_rows[id])
            destination(compaction, id);
    }
    return last ||
           (pt_profile_count(profile, PT_TABLE_CONTEXTS) <= room &&
            count_released_in_use(profile) <= pt_bounds_released_locations(&profile->bounds) / 2 &&
            predict_merged_rows(compaction) <= profile->bounds.merged_rows / 2);
}

uint32_t pt_count_merged_rows(const struct pt_profile *profile)
{
    uint32_t count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(logs_with_stacks); i++)
        count += profile->logs[logs_with_stacks[i]].folded_rows;
    return count;
}

static struct pt_renumbering *begin_renumbering(struct pt_profile *profile)
{
    const GArray *old = profile->tables[PT_TABLE_CONTEXTS].rows;
    struct pt_renumbering *renumbering =
        g_malloc(sizeof(*renumbering) + old->len * (sizeof(uint32_t) + sizeof(struct pt_context)));

    profile->last_era = MAX(profile->last_era, pt_profile_count(profile, PT_TABLE_LOCATIONS));
    renumbering->count = old->len;
    renumbering->last_era = profile->last_era;
    renumbering->old =
        memcpy(renumbering->ids + old->len, old->data, old->len * sizeof(struct pt_context));
    return renumbering;
}

struct pt_renumbering *pt_compact_contexts(struct pt_profile *profile)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_CONTEXTS);
    g_autofree uint64_t *warmth = g_new0(uint64_t, count);
    g_autofree uint64_t *leaf_warmth =
        g_new0(uint64_t, pt_profile_count(profile, PT_TABLE_LOCATIONS));
    g_autofree bool *has_rows = g_new0(bool, count);
    struct compaction compaction = {profile,           warmth,
                                    leaf_warmth,       has_rows,
                                    .least_warmth = 1, .renumbering = begin_renumbering(profile)};

    measure_warmth(&compaction);
    while (!try_threshold(&compaction))
        compaction.least_warmth *= 2;

    for (size_t i = 0; i < G_N_ELEMENTS(logs_with_stacks); i++) {
        pt_row_log_rewrite(&profile->logs[logs_with_stacks[i]], PT_TABLE_CONTEXTS, destination,
                           &compaction);
        pt_profile_merge_rows(profile, logs_with_stacks[i], 0);
    }
    /* With very many threads and metrics, no folding of stacks is enough. */
    profile->compacted.merged_rows = pt_count_merged_rows(profile);
    profile->compacted.contexts = pt_profile_count(profile, PT_TABLE_CONTEXTS);
    if (compaction.least_warmth > 1)
        pt_compaction_note(profile,
                           "to bound memory, the middle of rare stacks is shown as [folded]");
    return compaction.renumbering;
}
