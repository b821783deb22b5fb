#include "src/profile/pruning.h"

#include "src/profile/internal.h"
#include "src/profile/tree_builder.h"

#define NODES_PER_STEP 32768

struct pt_pruning {
    const struct pt_tree *source;
    struct pt_tree_builder builder;
    bool *is_glue;    /* by function */
    uint32_t *places; /* by node of the source: where its samples go */
    uint32_t next;
};

bool pt_profile_has_glue(const struct pt_profile *profile)
{
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_FUNCTIONS); id++)
        if (pt_function_has_flags(profile, id, PT_FUNCTION_GLUE))
            return true;
    return false;
}

bool pt_pruning_is_exact(const struct pt_profile *profile)
{
    return !profile->interval_metrics;
}

struct pt_pruning *pt_pruning_create(const struct pt_profile *profile, const struct pt_tree *source)
{
    struct pt_pruning *pruning = g_new(struct pt_pruning, 1);

    *pruning = (struct pt_pruning){.source = source,
                                   .is_glue = g_new(bool, source->labels),
                                   .places = g_new0(uint32_t, source->count)};
    for (uint32_t id = 0; id < source->labels; id++)
        pruning->is_glue[id] = pt_function_has_flags(profile, id, PT_FUNCTION_GLUE);
    pt_tree_builder_begin(&pruning->builder, source->width);
    return pruning;
}

void pt_pruning_destroy(struct pt_pruning *pruning)
{
    if (!pruning)
        return;
    pt_int_map_clear(&pruning->builder.children);
    pt_tree_destroy(pruning->builder.tree);
    g_free(pruning->is_glue);
    g_free(pruning->places);
    g_free(pruning);
}

struct pt_tree *pt_pruning_step(struct pt_pruning *pruning)
{
    const struct pt_tree *source = pruning->source;
    struct pt_tree *tree = pruning->builder.tree;
    uint32_t end = pruning->next + MIN(NODES_PER_STEP, source->count - pruning->next);

    if (pruning->next == end) {
        pt_tree_builder_finish(&pruning->builder);
        return g_steal_pointer(&pruning->builder.tree);
    }
    for (uint32_t index = pruning->next; index < end; index++) {
        const struct pt_node *node = &source->nodes[index];
        uint32_t place = pruning->places[node->parent];

        if (index && !pruning->is_glue[node->function])
            place = pt_tree_builder_child(&pruning->builder, place, node->function);
        pruning->places[index] = place;
        if (node->self)
            pt_cells_add(pt_tree_own_cells(tree, &tree->nodes[place].self),
                         pt_tree_self(source, index), tree->width);
    }
    pruning->next = end;
    return NULL;
}

static uint32_t innermost_without_glue(const struct pt_profile *profile, uint32_t context)
{
    for (; context; context = pt_profile_context(profile, context)->parent) {
        const struct pt_frame *frames;
        uint32_t location = pt_profile_context(profile, context)->location;

        for (uint32_t i = pt_profile_frames(profile, location, &frames); i--;)
            if (!pt_function_has_flags(profile, frames[i].function, PT_FUNCTION_GLUE))
                return frames[i].function;
    }
    return PT_FUNCTION_ROOT;
}

void pt_functions_skip_glue(const struct pt_profile *profile, const struct pt_sample *samples,
                            size_t count, uint32_t *functions)
{
    for (size_t i = 0; i < count; i++)
        if (pt_function_has_flags(profile, functions[i], PT_FUNCTION_GLUE))
            functions[i] = innermost_without_glue(profile, samples[i].context);
}
