/* Fits a view's columns to the screen, and draws a page's entries under them. */
#pragma once

#include "tui/page.h"

void pt_table_draw(struct pt_page *page, struct pt_area area);

/* Sorts by @column, or reverses the order if the page is sorted by it already. */
void pt_table_sort_by(struct pt_page *page, const struct pt_column *column);
void pt_table_sort_by_next(struct pt_page *page);

/* Names @count of the metrics, each with its figure in @cells. */
void pt_table_draw_figures(struct pt_pen *pen, const struct pt_page *page, const uint32_t *metrics,
                           uint32_t count, const struct pt_cell *cells);
