/* What grew and what shrank between two profiles. */
#pragma once

#include <stdio.h>

#include "src/profile/query.h"

struct pt_diff_side {
    const struct pt_profile *profile;
    struct pt_filter filter;
    const char *label; /* for the reader: the file's name */
};

enum pt_diff_format {
    PT_DIFF_TEXT,
    PT_DIFF_SVG,  /* a differential flame graph */
    PT_DIFF_HTML, /* both */
};

/* By that enum. One with a NULL name ends it. */
extern const struct pt_diff_format_name {
    const char *name;
    const char *summary;
} pt_diff_formats[];

struct pt_diff_options {
    const char *metric; /* a name that both profiles have; NULL for the first event of @before */
    bool by_total;      /* compare functions with their callees, rather than by themselves */
    uint32_t limit;     /* rows per table, or 0 for all */
    enum pt_diff_format format;
};

/* Writes and flushes @out. */
struct pt_error *pt_diff_write(const struct pt_diff_side *before, const struct pt_diff_side *after,
                               const struct pt_diff_options *options, FILE *out);
