/* Exact counts, as stat shows them, and their two formats. */
#pragma once

#include <stdio.h>

#include "src/profile/topdown.h"

/* In the order in which they are shown. */
enum pt_count_role {
    PT_ROLE_EVENT,
    PT_ROLE_DERIVED,
    PT_ROLE_TIME,
    PT_ROLE_HIDDEN, /* a count that is shown only in its unit, as another metric */
};

/* What a struct pt_metric does not say. The strings are borrowed. */
struct pt_count_metric {
    enum pt_count_role role;
    const char *unit;   /* a PMU's own, such as Joules; or NULL */
    const char *reason; /* why an event was not counted; or NULL */
    bool is_scaled;     /* so it has fractions */
    bool user_only;     /* against the user's wish */
};

/* Of a run, an interval or a thread. Both arrays are by metric, and NAN where nothing is known. */
struct pt_count_row {
    uint32_t pid;
    uint32_t tid;
    char *name;      /* printable */
    bool is_partial; /* a thread's first counts are in the row of no thread */
    double *running_shares;
    double values[];
};

struct pt_count_sheet {
    struct pt_profile *profile; /* only its metrics, notes and facts */
    struct pt_count_metric metrics[PT_MAX_METRICS];
    uint32_t elapsed; /* that metric's id */

    /* Kept by the writers. */
    uint32_t intervals;
    int widths[PT_MAX_METRICS];
};

/* What is to be written. */
struct pt_count_rows {
    GPtrArray *runs;    /* of struct pt_count_row: at least one */
    GPtrArray *threads; /* likewise, busiest first; or NULL */
    uint64_t end;       /* counted from the start */
};

struct pt_count_format {
    const char *name;
    const char *summary;
    void (*write_interval)(struct pt_count_sheet *sheet, const struct pt_count_rows *rows,
                           FILE *out);
    void (*write_totals)(struct pt_count_sheet *sheet, const struct pt_count_rows *rows, FILE *out);
};

extern const struct pt_count_format pt_count_format_flat, pt_count_format_json;

/* The caller frees it with pt_count_row_destroy. It starts with nothing known. */
struct pt_count_row *pt_count_row_create(const struct pt_count_sheet *sheet);
void pt_count_row_destroy(void *row);

/* The ids of the metrics to show, in order. Returns how many. */
uint32_t pt_count_sheet_order(const struct pt_count_sheet *sheet, uint32_t ids[PT_MAX_METRICS]);

/* One metric over the runs that have it. What is unknown is NAN. */
struct pt_count_figure {
    double mean;
    double deviation; /* of one run from the mean; it takes two runs */
    double least;
    double most;
    double per_second; /* of elapsed time */
    double running_share;
};

struct pt_count_figure pt_count_figure_of(const struct pt_count_sheet *sheet, const GPtrArray *runs,
                                          uint32_t metric);

/* As pt_topdown_of_values, from the means over @runs. */
bool pt_count_sheet_topdown(const struct pt_count_sheet *sheet, const GPtrArray *runs,
                            struct pt_topdown *topdown);
