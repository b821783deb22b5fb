/* What the views of data share: rows that stand for a struct pt_data_use, and their columns. */
#pragma once

#include "tui/views/views.h"

extern const struct pt_column *const pt_data_columns[];

/* For a PT_ENTRY_FIELD, @use begins a struct pt_data_row. */
void pt_data_entries_add(struct pt_page *page, struct pt_entry entry,
                         const struct pt_data_use *use);

/* Unless the text filter drops it. One line can be on a page once for each @section. */
void pt_data_entries_add_line(struct pt_page *page, const struct pt_cache_line *line,
                              unsigned section);

void pt_data_entries_draw_detail(struct pt_page *page, const struct pt_entry *entry, int y);
