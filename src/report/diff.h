/* What grew and what shrank between two profiles. */
#pragma once

#include <stdio.h>

#include "src/profile/query.h"

struct pt_diff_side {
    const struct pt_profile *profile;
    struct pt_filter filter;
    const char *label; /* for the reader: the file's name */
};

struct pt_diff_options {
    const char *metric; /* a name that both profiles have; NULL for the first event of @before */
    bool by_total;      /* compare functions with their callees, rather than by themselves */
    uint32_t limit;     /* rows per table, or 0 for all */
};

/* Writes and flushes @out. */
struct pt_error *pt_diff_write(const struct pt_diff_side *before, const struct pt_diff_side *after,
                               const struct pt_diff_options *options, FILE *out);
