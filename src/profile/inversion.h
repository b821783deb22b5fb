/* A call tree turned bottom-up: the root's children are the innermost functions, and a node's
 * children its callers. The whole of it would be many times the size of the call tree, so a node
 * gets its children only once they are asked for. */
#pragma once

#include "src/profile/tree.h"

struct pt_inversion;
typedef struct pt_inversion pt_inversion;

/* One node of the call tree at which samples ended. */
struct pt_inverted_stack {
    uint32_t leaf;
    uint32_t reached; /* the inversion's own: how far up the stack has been followed */
};

/* Borrows @top_down. */
struct pt_inversion *pt_inversion_create(const struct pt_tree *top_down);
void pt_inversion_destroy(struct pt_inversion *inversion); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_inversion, pt_inversion_destroy)

/* As far as it is unfolded. Its array of nodes moves as it grows, but its cells stay in place. */
const struct pt_tree *pt_inversion_tree(const struct pt_inversion *inversion);

/* Gives @node its children, unless it has them, and returns the first, or 0. */
uint32_t pt_inversion_unfold(struct pt_inversion *inversion, uint32_t node);

bool pt_inversion_can_unfold(const struct pt_inversion *inversion, uint32_t node);

/* The number of frames from the root down to @node. */
uint32_t pt_inversion_depth(const struct pt_inversion *inversion, uint32_t node);

/* The stacks that pass through @node, in no order. Returns their number. */
uint32_t pt_inversion_stacks(const struct pt_inversion *inversion, uint32_t node,
                             const struct pt_inverted_stack **stacks);
