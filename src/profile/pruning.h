/* Derives the tree without glue from the one that has it, in steps short enough to take between
 * two keys. */
#pragma once

#include "src/profile/tree.h"

struct pt_pruning;

bool pt_profile_has_glue(const struct pt_profile *profile);

/* Whether pruning gives what pt_tree_create() would. A tree does not say between which of its
 * functions an interval ran. */
bool pt_pruning_is_exact(const struct pt_profile *profile);

/* @source must outlive the result. */
struct pt_pruning *pt_pruning_create(const struct pt_profile *profile,
                                     const struct pt_tree *source);
void pt_pruning_destroy(struct pt_pruning *pruning); /* NULL is fine */

/* NULL until the last step, which hands the tree to the caller. */
struct pt_tree *pt_pruning_step(struct pt_pruning *pruning);

/* Replaces each of @functions that is glue, and is the innermost one of that row of @samples, with
 * the nearest caller that is not. */
void pt_functions_skip_glue(const struct pt_profile *profile, const struct pt_sample *samples,
                            size_t count, uint32_t *functions);
