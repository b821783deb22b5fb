/* Branch records in the reports. */
#pragma once

#include "src/profile/branches.h"
#include "src/report/grid.h"
#include "src/report/writer.h"

/* Writes the worst few branches under @filter, or nothing where there are no records. */
void pt_branch_summary_write(const struct pt_report *report, const struct pt_filter *filter);

/* Writes the totals, branches and blocks of all threads together, or nothing without records. */
void pt_branch_tables_write(const struct pt_report *report);

/* Continues the JSON report with "branches" and "blocks", if the profile has records. */
void pt_branches_stream_json(const struct pt_report *report);

/* Those of @rows that start in a chosen function. The caller frees the array alone. */
GPtrArray *pt_branch_rows_choose(const struct pt_report *report, struct pt_branch_row *rows,
                                 uint32_t count);

/* Columns with the figures of a branch, and their cells in a row. What is unknown stays blank. */
void pt_branch_columns_add(struct pt_grid *grid);
void pt_branch_cells_add(struct pt_grid *grid, const struct pt_branch_counts *counts);
