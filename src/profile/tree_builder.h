/* Builds trees, also ones that are labelled by other things than functions. For this folder only.
 */
#pragma once

#include "src/base/int_map.h"
#include "src/profile/tree.h"

struct pt_tree_builder {
    struct pt_tree *tree;
    uint32_t capacity;          /* of the tree's nodes */
    struct pt_int_map children; /* (parent, label) to a node, for all but first children */
};

/* Starts a tree that is only a root. It is the caller's to destroy. */
void pt_tree_builder_begin(struct pt_tree_builder *builder, uint32_t width);

/* Adds a child, without looking for one that has the same label. */
uint32_t pt_tree_builder_add(struct pt_tree_builder *builder, uint32_t parent, uint32_t label);

/* The child of @parent whose .function is @label, added if need be. */
uint32_t pt_tree_builder_child(struct pt_tree_builder *builder, uint32_t parent, uint32_t label);

/* The cells that a node's .self or .total stands for, made its own if it was 0. */
struct pt_cell *pt_tree_own_cells(struct pt_tree *tree, uint32_t *index);

/* Adds each sample of one scan's batch to the self of its node in @nodes. */
void pt_tree_add_samples(struct pt_tree *tree, const struct pt_profile *profile,
                         const uint32_t *nodes, const struct pt_sample *samples, size_t count);

/* The same for a profile that has metrics of intervals, each of which began at its node in @first.
 * One that ended elsewhere adds only to the total of the nearest node above both. */
void pt_tree_add_intervals(struct pt_tree *tree, const struct pt_profile *profile,
                           const uint32_t *first, const uint32_t *nodes,
                           const struct pt_sample *samples, size_t count);

/* Sums the totals, and ends the building. */
struct pt_tree *pt_tree_builder_finish(struct pt_tree_builder *builder);
