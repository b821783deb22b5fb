/* Queries that give a table. Each is a snapshot, in no particular order until it is sorted, and
 * has a row only where some sample fell. The caller destroys it. */
#pragma once

#include "src/profile/tree.h"

struct pt_row {
    uint32_t id;                 /* of a function, thread, image, datum or location */
    const struct pt_cell *self;  /* samples that ended here */
    const struct pt_cell *total; /* samples that passed through here, each counted once */
};

struct pt_rows {
    struct pt_row *rows;
    uint32_t count;
    uint32_t width; /* cells per row */
    struct pt_cell *cells;
};

typedef struct pt_rows pt_rows;

void pt_rows_destroy(struct pt_rows *rows); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_rows, pt_rows_destroy)

/* A row per function, without the root; or per location, for a tree from pt_tree_create_within. */
struct pt_rows *pt_rows_of_functions(const struct pt_tree *tree);

/* A row per direct caller or callee of @function. Total is what passed along that edge, and self
 * the part of it that ended in the edge's callee. */
struct pt_rows *pt_rows_of_callers(const struct pt_tree *tree, uint32_t function);
struct pt_rows *pt_rows_of_callees(const struct pt_tree *tree, uint32_t function);

/* The same for every edge at once: row i runs from (*callers)[i] to its id. Do not sort it. The
 * caller frees *callers. */
struct pt_rows *pt_rows_of_edges(const struct pt_tree *tree, uint32_t **callers);

/* A row per image. */
struct pt_rows *pt_rows_of_images(const struct pt_profile *profile, const struct pt_tree *tree);

/* A row per thread, or per datum other than PT_DATUM_NONE. Self and total are alike. */
struct pt_rows *pt_rows_of_threads(const struct pt_profile *profile,
                                   const struct pt_filter *filter);
struct pt_rows *pt_rows_of_data(const struct pt_profile *profile, const struct pt_filter *filter);

/* A row per source line of the tree that pt_tree_create_within made for @function. Its id is one of
 * the locations on that line. */
struct pt_rows *pt_rows_of_lines(const struct pt_profile *profile, const struct pt_tree *within,
                                 uint32_t function);

/* Largest first, by self or total @metric, then by the other one, then by id. Blanks come last. */
void pt_rows_sort(struct pt_rows *rows, const struct pt_profile *profile, uint32_t metric,
                  bool by_total);
