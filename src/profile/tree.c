#include "src/profile/internal.h"
#include "src/profile/tree_builder.h"

#define MOST_FETCHED_STEPS 32

/* A node, at its place in depth-first order. Its descendants follow it, up to the place @end. */
struct visit {
    uint32_t group;
    uint32_t end;
};

/* Following links through a large tree waits for memory at every turn, so the order is worked out
 * from the sizes of the subtrees instead. Fills @places, by node. The caller frees the result. */
static struct visit *order_depth_first(const struct pt_tree *tree, const uint32_t *group_of,
                                       uint32_t *places)
{
    struct visit *visits = g_new(struct visit, tree->count);

    /* First each node's number of descendants, then the end of the room for its children. */
    memset(places, 0, tree->count * sizeof(*places));
    for (uint32_t node = tree->count - 1; node > 0; node--)
        places[tree->nodes[node].parent] += places[node] + 1;
    places[0] = tree->count;
    for (uint32_t node = 1; node < tree->count; node++) {
        uint32_t *room = &places[tree->nodes[node].parent], end = *room;

        *room -= places[node] + 1;
        visits[*room] = (struct visit){group_of[node], end};
        places[node] = end;
    }
    /* Children were placed from the end, which has left each node at its first child's place. */
    for (uint32_t node = 0; node < tree->count; node++)
        places[node]--;
    return visits;
}

bool *pt_tree_find_repeats(const struct pt_tree *tree, const uint32_t *group_of, uint32_t groups)
{
    g_autofree uint32_t *places = g_new(uint32_t, tree->count);
    g_autofree struct visit *visits = order_depth_first(tree, group_of, places);
    g_autofree uint32_t *covered_to = g_new0(uint32_t, groups + 1);
    g_autofree bool *repeats_at = g_new0(bool, tree->count);
    bool *repeats = g_new(bool, tree->count);

    for (uint32_t place = 1; place < tree->count; place++) {
        struct visit visit = visits[place];

        if (visit.group == PT_NONE)
            continue;
        repeats_at[place] = place < covered_to[visit.group];
        covered_to[visit.group] = MAX(covered_to[visit.group], visit.end);
    }
    for (uint32_t node = 0; node < tree->count; node++)
        repeats[node] = repeats_at[places[node]];
    return repeats;
}

struct gatherer {
    struct pt_tree_builder builder;
    const struct pt_profile *profile;
    const struct pt_context *contexts;
    uint32_t hidden_flags;
    /* By context: its node; or 0 until that is known, and where it is the root. */
    uint32_t *nodes;
    uint32_t *path; /* room for the contexts on the way up to one whose node is known */
    uint32_t path_capacity;
};

/* The node that a stack at @node reaches when it goes on to @location. */
static uint32_t descend(struct gatherer *gatherer, uint32_t node, uint32_t location)
{
    const struct pt_profile *profile = gatherer->profile;
    struct pt_location_brief brief = pt_location_brief(profile, location);
    const struct pt_frame *frames = &(struct pt_frame){.function = brief.innermost};
    uint32_t count = brief.has_inlined ? pt_profile_frames(profile, location, &frames) : 1;

    for (uint32_t i = 0; i < count; i++) {
        if (!pt_function_has_flags(profile, frames[i].function, gatherer->hidden_flags))
            node = pt_tree_builder_child(&gatherer->builder, node, frames[i].function);
    }
    return node;
}

static uint32_t place_context(struct gatherer *gatherer, uint32_t context)
{
    uint32_t length = 0;

    for (; context && !gatherer->nodes[context]; context = gatherer->contexts[context].parent) {
        if (length == gatherer->path_capacity) {
            gatherer->path_capacity = MAX(64, 2 * length);
            gatherer->path = g_renew(uint32_t, gatherer->path, gatherer->path_capacity);
        }
        gatherer->path[length++] = context;
    }

    uint32_t node = gatherer->nodes[context];
    while (length--) {
        context = gatherer->path[length];
        node = descend(gatherer, node, gatherer->contexts[context].location);
        gatherer->nodes[context] = node;
    }
    return node;
}

/* Climbs all stacks of a batch side by side, only to fetch what placing them will read. One stack
 * at a time would wait for memory at each step. Inlined, or GCC drops the call as having no effect.
 */
G_ALWAYS_INLINE static inline void fetch_stacks(const struct gatherer *gatherer,
                                                const struct pt_sample *samples, size_t count)
{
    const struct pt_location_brief *briefs = (void *)gatherer->profile->location_briefs->data;
    uint32_t climbers[PT_SCAN_BATCH] = {0};

    for (size_t i = 0; i < count; i++)
        climbers[i] = samples[i].context;
    for (int step = 0; step < MOST_FETCHED_STEPS && count; step++) {
        size_t left = 0;

        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(&gatherer->nodes[climbers[i]]);
            __builtin_prefetch(&gatherer->contexts[climbers[i]]);
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t node = gatherer->nodes[climbers[i]];
            struct pt_context context = gatherer->contexts[climbers[i]];

            __builtin_prefetch(&gatherer->builder.tree->nodes[node]);
            __builtin_prefetch(&briefs[node ? 0 : context.location]);
            climbers[left] = context.parent;
            left += !node && context.parent;
        }
        count = left;
    }
}

static void gather(void *user, const struct pt_sample *samples, size_t count)
{
    struct gatherer *gatherer = user;
    uint32_t nodes[PT_SCAN_BATCH];

    fetch_stacks(gatherer, samples, count);
    for (size_t i = 0; i < count; i++)
        nodes[i] = place_context(gatherer, samples[i].context);
    pt_tree_add_samples(gatherer->builder.tree, gatherer->profile, nodes, samples, count);
}

struct pt_tree *pt_tree_create(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_autofree uint32_t *nodes = g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_CONTEXTS));

    return pt_tree_create_placing(profile, filter, nodes);
}

struct pt_tree *pt_tree_create_placing(const struct pt_profile *profile,
                                       const struct pt_filter *filter, uint32_t *nodes)
{
    struct gatherer gatherer = {.profile = profile,
                                .contexts = pt_profile_context(profile, 0),
                                .hidden_flags = pt_filter_hidden_flags(filter),
                                .nodes = nodes};

    pt_tree_builder_begin(&gatherer.builder, pt_profile_count(profile, PT_TABLE_METRICS));
    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, gather, &gatherer);
    g_free(gatherer.path);
    return pt_tree_builder_finish(&gatherer.builder);
}

void pt_tree_destroy(struct pt_tree *tree)
{
    if (!tree)
        return;
    for (uint32_t set = 0; set < tree->cell_sets; set += PT_TREE_CHUNK)
        g_free(tree->chunks[set / PT_TREE_CHUNK]);
    g_free(tree->chunks);
    g_free(tree->nodes);
    g_free(tree);
}

uint32_t pt_tree_hottest_node(const struct pt_tree *tree, uint32_t function, uint32_t metric)
{
    uint32_t best = 0;

    for (uint32_t node = 1; node < tree->count; node++) {
        if (tree->nodes[node].function != function)
            continue;

        uint64_t self = pt_tree_self(tree, node)[metric].sum;
        uint64_t best_self = pt_tree_self(tree, best)[metric].sum;
        if (!best || self > best_self ||
            (self == best_self &&
             pt_tree_total(tree, node)[metric].sum > pt_tree_total(tree, best)[metric].sum))
            best = node;
    }
    return best;
}
