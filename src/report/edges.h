/* A function's callers or callees, found for one function at a time. Unlike a table of all calls,
 * it takes only a few bytes for each node of the tree. */
#pragma once

#include "src/profile/rows.h"

enum pt_edge_end {
    PT_CALLERS,
    PT_CALLEES,
    PT_EDGE_ENDS
};

struct pt_edges;
typedef struct pt_edges pt_edges;

struct pt_edges *pt_edges_create(const struct pt_tree *tree); /* borrows it */
void pt_edges_destroy(struct pt_edges *edges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_edges, pt_edges_destroy)

/* What pt_rows_of_callers or pt_rows_of_callees gives, but none for the root. The rows may be
 * sorted, and last until the next call for the same @end. */
struct pt_rows *pt_edges_of(struct pt_edges *edges, uint32_t function, enum pt_edge_end end);
