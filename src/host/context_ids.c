/* An id holds a context and its era, which is how often the profile had been renumbered by then. */
#include "src/host/context_ids.h"

#include "src/base/int_map.h"

#define KEPT_RENUMBERINGS 4
#define MOST_KEPT_UNRECORDED 16384

struct kept_context {
    pt_agent_context_id id;
    uint32_t context;
};

struct pt_context_ids {
    struct pt_profile *profile;
    bool renumbered;
    uint32_t era;
    struct pt_renumbering *renumberings[KEPT_RENUMBERINGS]; /* the latest, by era */

    GArray *kept;            /* of struct kept_context */
    struct pt_int_map by_id; /* these two give an index in that, plus 1 */
    struct pt_int_map by_context;
    GHashTable *latest;        /* a thread to the id of its latest sample */
    struct pt_int_map carried; /* those of earlier eras, to their contexts */
};

struct pt_context_ids *pt_context_ids_create(struct pt_profile *profile, bool renumbered)
{
    struct pt_context_ids ids = {profile, renumbered,
                                 .kept = g_array_new(false, false, sizeof(struct kept_context)),
                                 .latest = g_hash_table_new(NULL, NULL)};

    return g_memdup2(&ids, sizeof(ids));
}

void pt_context_ids_destroy(struct pt_context_ids *ids)
{
    for (int i = 0; i < KEPT_RENUMBERINGS; i++)
        g_free(ids->renumberings[i]);
    g_array_unref(ids->kept);
    pt_int_map_clear(&ids->by_id);
    pt_int_map_clear(&ids->by_context);
    g_hash_table_unref(ids->latest);
    pt_int_map_clear(&ids->carried);
    g_free(ids);
}

static pt_agent_context_id id_of(const struct pt_context_ids *ids, uint32_t context)
{
    uint32_t index = pt_int_map_get(&ids->by_context, context);

    if (index)
        return g_array_index(ids->kept, struct kept_context, index - 1).id;
    return context == PT_CONTEXT_ROOT ? 0 : pt_int_pair(ids->era, context);
}

static void add_kept(struct pt_context_ids *ids, pt_agent_context_id id, uint32_t context)
{
    g_array_append_vals(ids->kept, &(struct kept_context){id, context}, 1);
    pt_int_map_intern(&ids->by_id, id, ids->kept->len);
    pt_int_map_intern(&ids->by_context, context, ids->kept->len);
}

pt_agent_context_id pt_context_ids_keep(struct pt_context_ids *ids, uint32_t context)
{
    if (ids->renumbered && context && !pt_int_map_get(&ids->by_context, context))
        add_kept(ids, pt_int_pair(ids->era, context), context);
    return id_of(ids, context);
}

pt_agent_context_id pt_context_ids_lend(struct pt_context_ids *ids, const void *thread,
                                        uint32_t context)
{
    pt_agent_context_id id = id_of(ids, context);

    if (ids->renumbered && id)
        g_hash_table_insert(ids->latest, (void *)thread, (void *)id);
    return id;
}

void pt_context_ids_thread_gone(struct pt_context_ids *ids, const void *thread)
{
    g_hash_table_remove(ids->latest, thread);
}

static uint32_t rebuild(const struct pt_context_ids *ids, pt_agent_context_id id)
{
    uint32_t era = id >> 32;

    pt_profile_lock(ids->profile);
    uint32_t context =
        ids->era - era > KEPT_RENUMBERINGS
            ? pt_profile_folded_context(ids->profile, PT_CONTEXT_ROOT)
            : pt_profile_rebuild_context(ids->profile, ids->renumberings[era % KEPT_RENUMBERINGS],
                                         (uint32_t)id);
    pt_profile_unlock(ids->profile);
    return context;
}

uint32_t pt_context_ids_find(struct pt_context_ids *ids, pt_agent_context_id id)
{
    if (!id || id >> 32 == ids->era)
        return (uint32_t)id;
    if (id >> 32 > ids->era || !(uint32_t)id)
        return PT_NONE;

    uint32_t index = pt_int_map_get(&ids->by_id, id);
    if (index)
        return g_array_index(ids->kept, struct kept_context, index - 1).context;

    uint32_t context = pt_int_map_get(&ids->carried, id) ?: rebuild(ids, id);
    if (context != PT_NONE)
        add_kept(ids, id, context);
    return context;
}

static void carry_latest(struct pt_context_ids *ids, struct pt_renumbering *renumbering)
{
    struct pt_int_map carried = {0};
    GHashTableIter each;
    void *value;

    for (g_hash_table_iter_init(&each, ids->latest); g_hash_table_iter_next(&each, NULL, &value);) {
        pt_agent_context_id id = (pt_agent_context_id)value;
        uint32_t context = id >> 32 == ids->era ? (uint32_t)id : pt_int_map_get(&ids->carried, id);

        if (context)
            pt_int_map_intern(&carried, id,
                              pt_profile_restore_context(ids->profile, renumbering, context));
    }
    pt_int_map_clear(&ids->carried);
    ids->carried = carried;
}

static void carry_kept(struct pt_context_ids *ids, struct pt_renumbering *renumbering)
{
    g_autoptr(GArray) before = ids->kept;
    uint32_t count =
        pt_profile_is_recorded(ids->profile) ? before->len : MIN(before->len, MOST_KEPT_UNRECORDED);

    ids->kept = g_array_new(false, false, sizeof(struct kept_context));
    pt_int_map_clear(&ids->by_id);
    pt_int_map_clear(&ids->by_context);
    for (uint32_t i = 0; i < count; i++) {
        const struct kept_context *kept = &g_array_index(before, struct kept_context, i);

        add_kept(ids, kept->id,
                 pt_profile_restore_context(ids->profile, renumbering, kept->context));
    }
}

void pt_context_ids_renumber(struct pt_context_ids *ids, struct pt_renumbering *renumbering)
{
    pt_profile_lock(ids->profile);
    carry_latest(ids, renumbering);
    carry_kept(ids, renumbering);
    pt_profile_unlock(ids->profile);

    struct pt_renumbering **slot = &ids->renumberings[ids->era++ % KEPT_RENUMBERINGS];
    g_free(*slot);
    *slot = renumbering;
}
