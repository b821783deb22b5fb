/* What the writer of a format is given. A new format is a file, a line here, and a row of the
 * table in report.c. Writers leave it to their caller to notice that the stream failed. */
#pragma once

#include "src/report/grid.h"
#include "src/report/report.h"

struct pt_table_taker {
    void (*take)(struct pt_table_taker *taker, const struct pt_grid *grid);
};

struct pt_report {
    const struct pt_profile *profile;
    const struct pt_report_options *options;
    FILE *out;
    char **labels; /* by function id; see pt_labels_create */
    bool *chosen;  /* by function id: those that options->function names, or else all */
    struct pt_table_taker *tables; /* gets the tables in place of the stream; or NULL */
};

struct pt_error *pt_write_flat(const struct pt_report *report);
struct pt_error *pt_write_graph(const struct pt_report *report);
struct pt_error *pt_write_json(const struct pt_report *report);
struct pt_error *pt_write_folded(const struct pt_report *report);
struct pt_error *pt_write_html(const struct pt_report *report);
struct pt_error *pt_write_svg(const struct pt_report *report);
struct pt_error *pt_write_firefox(const struct pt_report *report);
struct pt_error *pt_write_trace(const struct pt_report *report);
struct pt_error *pt_write_speedscope(const struct pt_report *report);
struct pt_error *pt_write_pprof(const struct pt_report *report);
struct pt_error *pt_write_annotate(const struct pt_report *report);
struct pt_error *pt_write_branches(const struct pt_report *report);
struct pt_error *pt_write_data(const struct pt_report *report);

/* Writes a table that the HTML page shows too. */
static inline void pt_report_table(const struct pt_report *report, const struct pt_grid *grid)
{
    if (report->tables)
        report->tables->take(report->tables, grid);
    else
        pt_grid_write(grid, report->out);
}

/* Flushes @out, and turns a failure of any write since errno was cleared into an error. */
struct pt_error *pt_report_finish(FILE *out);

/* How many of @count rows a table shows. */
static inline uint32_t pt_rows_shown(uint32_t count, uint32_t limit)
{
    return limit ? MIN(count, limit) : count;
}
