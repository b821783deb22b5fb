/* Top-down analysis on the screen: stacked bars, their figures, and the sentence. */
#pragma once

#include "tui/columns.h"

extern const struct pt_column pt_column_topdown;

/* Draws the shares and the sentence for the whole of @snapshot from row @y on, if it has them.
 * Returns how many rows that took. */
int pt_topdown_draw_header(struct pt_screen *screen, struct pt_snapshot *snapshot, int y);

/* The figures behind the selected row's bar. */
void pt_topdown_draw_selection(const struct pt_page *page, int y);

/* The events that the header's sentence names, or NULL. */
const char *pt_topdown_next_events(struct pt_screen *screen);
