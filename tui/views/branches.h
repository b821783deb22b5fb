/* What the Tree and Flame views share: a call tree under the text filter, and lasting keys. */
#pragma once

#include "tui/views/views.h"

struct pt_branches {
    const struct pt_tree *tree;
    uint32_t weight;
    const uint64_t *kept; /* per node, the weight of the stacks that pass the filter; or NULL */
};

/* The page owns what it refers to. */
struct pt_branches pt_branches_of(struct pt_page *page, bool inverted);

static inline uint64_t pt_branches_weight(const struct pt_branches *branches, uint32_t node)
{
    return branches->kept ? branches->kept[node]
                          : pt_tree_total(branches->tree, node)[branches->weight].sum;
}

/* Per node, whether a function below it matches @text. The page owns the array. */
const bool *pt_branches_above_matches(struct pt_page *page, const struct pt_tree *tree,
                                      const char *text);

/* The entry for @node, whose key stands for its whole path. @parent is NULL at the top. */
struct pt_entry pt_branches_entry(struct pt_page *page, const struct pt_tree *tree, uint32_t node,
                                  const struct pt_entry *parent);

/* Moves the page's entries from @first on to @stack, so that the first of them comes off first. */
void pt_branches_defer(struct pt_page *page, int first, GArray *stack);
/* Moves the top of @stack to the page, and returns a copy. */
struct pt_entry pt_branches_resume(struct pt_page *page, GArray *stack);

/* Selects the parent of the selected entry. */
void pt_branches_select_parent(struct pt_page *page);
