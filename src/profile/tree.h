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
    /* Each names a set of the tree's cells. Few nodes have samples of their own or several
     * children, so most share theirs: set 0 is all zeros, and a lone child's total may be its
     * parent's. */
    uint32_t self;
    uint32_t total;
};

/* A large tree does not fit the cache, so a loop fetches what it will need this many rounds on. */
#define PT_FETCH_AHEAD 32

#define PT_TREE_CHUNK 256 /* sets of cells */

struct pt_tree {
    struct pt_node *nodes;
    uint32_t count;
    uint32_t width;  /* cells per set: the number of metrics when it was built */
    uint32_t labels; /* every node's function is below this */
    uint32_t cell_sets;
    struct pt_cell **chunks;
};

typedef struct pt_tree pt_tree;

struct pt_tree *pt_tree_create(const struct pt_profile *profile, const struct pt_filter *filter);

/* Also fills @nodes, zeros at first, with the node of each context that has samples. */
struct pt_tree *pt_tree_create_placing(const struct pt_profile *profile,
                                       const struct pt_filter *filter, uint32_t *nodes);

/* The same stacks as @function sees them. In place of a function, a node has one of the locations
 * that hold @function, or PT_FUNCTION_ROOT for a run of other frames. Nodes may be empty. */
struct pt_tree *pt_tree_create_within(const struct pt_profile *profile,
                                      const struct pt_filter *filter, uint32_t function);

void pt_tree_destroy(struct pt_tree *tree); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_tree, pt_tree_destroy)

static inline struct pt_cell *pt_tree_cells(const struct pt_tree *tree, uint32_t set)
{
    return &tree->chunks[set / PT_TREE_CHUNK][(size_t)(set % PT_TREE_CHUNK) * tree->width];
}

static inline const struct pt_cell *pt_tree_self(const struct pt_tree *tree, uint32_t node)
{
    return pt_tree_cells(tree, tree->nodes[node].self);
}

static inline const struct pt_cell *pt_tree_total(const struct pt_tree *tree, uint32_t node)
{
    return pt_tree_cells(tree, tree->nodes[node].total);
}

uint32_t pt_tree_common_ancestor(const struct pt_tree *tree, uint32_t one, uint32_t other);

/* Where the hot path to @function ends: its node with the most self @metric, or, if it has none
 * anywhere, the most total. 0 if the function is absent. */
uint32_t pt_tree_hottest_node(const struct pt_tree *tree, uint32_t function, uint32_t metric);

/* Given each node's group, below @groups, flags the nodes that have an ancestor in their own.
 * PT_NONE is no group. The caller frees the result. */
bool *pt_tree_find_repeats(const struct pt_tree *tree, const uint32_t *group_of, uint32_t groups);
