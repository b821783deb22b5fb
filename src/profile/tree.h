/* The call tree of the samples that a filter picks, by function, with inlined frames as nodes of
 * their own. A snapshot: it holds ids only, and stays valid while the profile grows. */
#pragma once

#include "src/profile/query.h"

/* Node 0 is the root, with PT_FUNCTION_ROOT. Being nobody's child, 0 also ends each list. */
struct pt_node {
    uint32_t function;
    uint32_t parent; /* a smaller index, except for the root */
    uint32_t first_child;
    uint32_t next_sibling;
    bool recursive; /* an ancestor has the same function */
};

struct pt_tree {
    struct pt_node *nodes;
    uint32_t count;
    uint32_t width; /* cells per node: the number of metrics when it was built */
    struct pt_cell *self;
    struct pt_cell *total;
};

typedef struct pt_tree pt_tree;

struct pt_tree *pt_tree_create(const struct pt_profile *profile, const struct pt_filter *filter);

/* Bottom-up: the root's children are the innermost functions, and a node's children its callers. */
struct pt_tree *pt_tree_create_inverted(const struct pt_tree *tree);

void pt_tree_destroy(struct pt_tree *tree); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_tree, pt_tree_destroy)

static inline const struct pt_cell *pt_tree_self(const struct pt_tree *tree, uint32_t node)
{
    return &tree->self[(size_t)node * tree->width];
}

static inline const struct pt_cell *pt_tree_total(const struct pt_tree *tree, uint32_t node)
{
    return &tree->total[(size_t)node * tree->width];
}

/* Where the hot path to @function ends: its node with the most self @metric, or, if it has none
 * anywhere, the most total. 0 if the function is absent. */
uint32_t pt_tree_hottest_node(const struct pt_tree *tree, uint32_t function, uint32_t metric);

/* Given each node's group, below @groups, flags the nodes that have an ancestor in their own.
 * PT_NONE is no group. The caller frees the result. */
bool *pt_tree_find_repeats(const struct pt_tree *tree, const uint32_t *group_of, uint32_t groups);
