/* The tree of one function's own locations. It is tiny, so the cost lies in the contexts and the
 * samples, and each of these is read once, in order. */
#include "src/profile/internal.h"
#include "src/profile/sparse.h"
#include "src/profile/tree_builder.h"

/* What a location's frames hold. */
enum {
    HOLDS_FUNCTION = 1,
    ENDS_ELSEWHERE = 2, /* its innermost frame is another function's */
};

/* By location. The caller frees the array. */
static uint8_t *classify_locations(const struct pt_profile *profile, uint32_t function,
                                   uint32_t hidden_flags)
{
    uint32_t locations = pt_profile_count(profile, PT_TABLE_LOCATIONS);
    uint8_t *classes = g_new0(uint8_t, locations);

    for (uint32_t location = 0; location < locations; location++) {
        const struct pt_frame *frames;
        uint32_t count = pt_profile_frames(profile, location, &frames);

        for (uint32_t i = 0; i < count; i++) {
            if (pt_function_has_flags(profile, frames[i].function, hidden_flags))
                continue;
            classes[location] = frames[i].function == function ? HOLDS_FUNCTION
                                                               : classes[location] | ENDS_ELSEWHERE;
        }
    }
    return classes;
}

struct placing {
    struct pt_tree *tree;
    const struct pt_profile *profile;
    const struct pt_sparse *nodes; /* by context */
};

static void gather(void *user, const struct pt_sample *samples, size_t count)
{
    const struct placing *placing = user;
    uint32_t nodes[PT_SCAN_BATCH];

    for (size_t i = 0; i < count; i++)
        pt_sparse_fetch(placing->nodes, samples[i].context);
    for (size_t i = 0; i < count; i++)
        nodes[i] = pt_sparse_get(placing->nodes, samples[i].context);
    if (!placing->profile->interval_metrics) {
        pt_tree_add_samples(placing->tree, placing->profile, nodes, samples, count);
        return;
    }

    uint32_t first[PT_SCAN_BATCH];
    for (size_t i = 0; i < count; i++)
        first[i] = pt_sparse_get(placing->nodes, samples[i].other_context);
    pt_tree_add_intervals(placing->tree, placing->profile, first, nodes, samples, count);
}

struct pt_tree *pt_tree_create_within(const struct pt_profile *profile,
                                      const struct pt_filter *filter, uint32_t function)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_CONTEXTS);
    const struct pt_context *contexts = pt_profile_context(profile, 0);
    g_autofree uint8_t *classes =
        classify_locations(profile, function, pt_filter_hidden_flags(filter));
    g_auto(pt_sparse) nodes = pt_sparse_of_zeros(count);
    struct pt_tree_builder builder;

    pt_tree_builder_begin(&builder, pt_profile_count(profile, PT_TABLE_METRICS));
    for (uint32_t id = PT_CONTEXT_ROOT + 1; id < count; id++) {
        uint32_t location = contexts[id].location,
                 node = pt_sparse_get(&nodes, contexts[id].parent);

        pt_sparse_fetch(&nodes, contexts[MIN(id + PT_FETCH_AHEAD, count - 1)].parent);
        if (classes[location] & HOLDS_FUNCTION)
            node = pt_tree_builder_child(&builder, node, location);
        if (builder.tree->nodes[node].function != PT_FUNCTION_ROOT &&
            classes[location] & ENDS_ELSEWHERE)
            node = pt_tree_builder_child(&builder, node, PT_FUNCTION_ROOT);
        pt_sparse_set(&nodes, id, node);
    }
    pt_filter_scan(filter, profile, PT_LOG_SAMPLES, gather,
                   &(struct placing){builder.tree, profile, &nodes});
    return pt_tree_builder_finish(&builder);
}
