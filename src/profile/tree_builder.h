/* Builds trees whose nodes are labelled by something other than functions. For this folder only. */
#pragma once

#include "src/profile/tree.h"

struct pt_tree_builder;

/* The child of @parent whose .function is @label, added if need be. */
uint32_t pt_tree_builder_child(struct pt_tree_builder *builder, uint32_t parent, uint32_t label);
uint32_t pt_tree_builder_label(const struct pt_tree_builder *builder, uint32_t node);

/* Returns the node that a stack at @parent reaches when it goes on to @location. */
typedef uint32_t pt_descend_fn(void *user, struct pt_tree_builder *builder, uint32_t parent,
                               uint32_t location);

struct pt_tree *pt_tree_build(const struct pt_profile *profile, const struct pt_filter *filter,
                              pt_descend_fn *descend, void *user);
