/* Builds the call tree of the samples that a filter picks. */
#include "src/profile/internal.h"
#include "src/profile/tree_builder.h"

#define MOST_FETCHED_STEPS 32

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
 * at a time would wait for memory at each step. Inlined, or GCC drops the call as useless. */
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
    if (!gatherer->profile->interval_metrics) {
        pt_tree_add_samples(gatherer->builder.tree, gatherer->profile, nodes, samples, count);
        return;
    }

    uint32_t first[PT_SCAN_BATCH];
    for (size_t i = 0; i < count; i++)
        first[i] = place_context(gatherer, samples[i].other_context);
    pt_tree_add_intervals(gatherer->builder.tree, gatherer->profile, first, nodes, samples, count);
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

struct pt_tree *pt_tree_create(const struct pt_profile *profile, const struct pt_filter *filter)
{
    g_autofree uint32_t *nodes = g_new0(uint32_t, pt_profile_count(profile, PT_TABLE_CONTEXTS));

    return pt_tree_create_placing(profile, filter, nodes);
}
