/* What the text reports share: their frame, and the columns of figures that start each row. */
#pragma once

#include "src/report/grid.h"
#include "src/report/listing.h"

/* Writes the head, and has @write_part fill in each part that has samples, under its title. The
 * listing is narrowed to the chosen functions. */
typedef void pt_text_part_fn(const struct pt_report *report, const struct pt_listing *listing);
void pt_text_report_write(const struct pt_report *report, bool by_total,
                          pt_text_part_fn *write_part);

/* Starts a table with the columns of figures: self and total of the report's metric,
 * then self of each of the others. The caller adds its own columns after them. */
struct pt_grid *pt_figures_create(const struct pt_report *report);

/* Starts a row. Shares are of @whole. A NULL @self or @total stays blank, as does a metric of
 * which @whole has none. */
void pt_figures_add(struct pt_grid *grid, const struct pt_report *report,
                    const struct pt_cell *self, const struct pt_cell *total,
                    const struct pt_cell *whole);

/* A table of figures, module and function; and a row of it, with @prefix before the function. */
struct pt_grid *pt_function_table_create(const struct pt_report *report);
void pt_function_table_add(struct pt_grid *grid, const struct pt_report *report,
                           const struct pt_listing *listing, const struct pt_row *row,
                           const char *prefix);

/* Ends that table with the [not sampled] row, writes it, and says how many rows were left out. */
void pt_function_table_write(struct pt_grid *grid, const struct pt_report *report,
                             const struct pt_listing *listing);

/* That row's figures as a list, with @after_time behind the CPU time; "" where there is no such
 * row. The caller frees it. */
char *pt_report_not_sampled(const struct pt_report *report, const struct pt_listing *listing,
                            const char *after_time);

/* Writes how the self value of each listed function spreads over the ranks of a parallel job, or
 * nothing where the listing covers fewer than two. */
void pt_ranks_write(const struct pt_report *report, const struct pt_listing *listing);
