/* Each function between its callers and its callees. */
#include "src/report/figures.h"

static void add_edges(struct pt_grid *grid, const struct pt_report *report,
                      const struct pt_listing *listing, const struct pt_rows *edges,
                      const char *prefix)
{
    uint32_t shown = pt_rows_shown(edges->count, report->options->limit);
    uint32_t listed = 0;

    for (uint32_t at = 0; at < edges->count; at++)
        if (pt_report_lists(report, &edges->rows[at]) && listed++ < shown)
            pt_function_table_add(grid, report, listing, &edges->rows[at], prefix);
    if (shown < listed) {
        pt_grid_skip(grid, 1);
        pt_grid_printf(grid, "%s(%u more)", prefix, listed - shown);
    }
}

static void write_part(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(pt_calls) calls = pt_calls_create(report, listing->tree);
    g_autoptr(pt_grid) grid = pt_function_table_create(report);

    for (uint32_t at = 0; at < pt_rows_shown(listing->functions.count, report->options->limit);
         at++) {
        const struct pt_row *row = &listing->functions.rows[at];

        add_edges(grid, report, listing, &calls->callers[row->id], "  from ");
        pt_function_table_add(grid, report, listing, row, "");
        add_edges(grid, report, listing, &calls->callees[row->id], "  calls ");
        pt_grid_cell(grid, ""); /* a blank row */
        pt_grid_skip(grid, 0);
    }
    pt_function_table_write(grid, report, listing);
}

struct pt_error *pt_write_graph(const struct pt_report *report)
{
    pt_text_report_write(report, true, write_part);
    return NULL;
}
