/* Pairs the functions of two profiles, which may be of different builds. */
#pragma once

#include "src/profile/tree.h"
#include "src/report/diff.h"

enum {
    PT_BEFORE,
    PT_AFTER,
    PT_SIDES
};

struct pt_match {
    char *label;
    const char *module; /* the profile's: as the later one names it, where it has the function */
    struct pt_cell cells[PT_SIDES];
    double squares[PT_SIDES]; /* the sum of each sample's value times itself */
};

/* An array of struct pt_match, with each side's self or total of its own @metrics entry, and that
 * metric over all samples in @wholes. The caller unrefs it. */
GArray *pt_matches_create(const struct pt_diff_side *const sides[PT_SIDES],
                          const uint32_t metrics[PT_SIDES], bool by_total,
                          struct pt_cell wholes[PT_SIDES]);

/* The same with labels alone. @places gets each side's index in it by function id, which the
 * caller frees. */
GArray *pt_matches_pair(const struct pt_diff_side *const sides[PT_SIDES],
                        uint32_t *places[PT_SIDES]);

/* A side's call tree, and by node the squares of its own samples of @metric. The caller frees both.
 */
struct pt_tree *pt_diff_side_tree(const struct pt_diff_side *side, uint32_t metric,
                                  double **squares);
