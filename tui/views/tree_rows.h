/* What the Tree and Flame views share: a call tree under the text filter, and lasting keys. */
#pragma once

#include "tui/views/views.h"

struct pt_tree_rows {
    const struct pt_tree *top_down;
    struct pt_inversion *inversion; /* or NULL */
    const struct pt_tree *tree;     /* of one of these two */
    uint32_t weight;
    const struct pt_matches *filter; /* or NULL */
};

/* The page owns what it refers to. */
struct pt_tree_rows pt_tree_rows_of(struct pt_page *page, bool inverted);

/* Use this rather than the node's own field: bottom-up, it makes the children. */
uint32_t pt_tree_rows_first_child(const struct pt_tree_rows *rows, uint32_t node);

/* Whether there is no filter, or it leaves @node some weight. */
bool pt_tree_rows_passes(const struct pt_tree_rows *rows, uint32_t node);

/* Of the stacks that pass the filter. */
uint64_t pt_tree_rows_weight(const struct pt_tree_rows *rows, uint32_t node);

/* Where the functions that match @text are. The page owns the result. */
const struct pt_matches *pt_tree_rows_match(struct pt_page *page, const struct pt_tree_rows *rows,
                                            const char *text);
bool pt_tree_rows_is_above_match(const struct pt_tree_rows *rows, const struct pt_matches *matches,
                                 uint32_t node);

/* The entry for @node, whose key stands for its whole path. @parent is NULL at the top. */
struct pt_entry pt_tree_rows_entry(struct pt_page *page, const struct pt_tree *tree, uint32_t node,
                                   const struct pt_entry *parent);

/* Where nearly all of an outermost @entry goes down one chain of calls, such as that to main, sets
 * its trunk, and gives the entry at which the chain ends, to stand as its only child. */
bool pt_tree_rows_skip_trunk(struct pt_page *page, const struct pt_tree_rows *rows,
                             struct pt_entry *entry, struct pt_entry *end);
/* The name of @entry, and how many frames its trunk has. */
void pt_tree_rows_draw_name(struct pt_pen *pen, enum pt_role role, const struct pt_entry *entry);

/* Moves the page's entries from @first on to @stack, so that the first of them comes off first. */
void pt_tree_rows_defer(struct pt_page *page, int first, GArray *stack);
/* Moves the top of @stack to the page, and returns a copy. */
struct pt_entry pt_tree_rows_resume(struct pt_page *page, GArray *stack);

/* Selects the parent of the selected entry. */
void pt_tree_rows_select_parent(struct pt_page *page);
