/* One function, above its callers and callees. Enter on the function itself opens its lines. */
#include "tui/views/views.h"

static void add_neighbours(struct pt_page *page, const char *title, enum pt_rows_of of)
{
    int heading = pt_page_count(page);

    pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, title);
    pt_page_add_rows(page, PT_ENTRY_FUNCTION, pt_snapshot_rows(page->snapshot, of, page->subject),
                     NULL);
    if (pt_page_count(page) == heading + 1)
        pt_page_entry(page, heading)->name = pt_page_format(page, "%s: none", title);
    /* A function may be both caller and callee, and needs a key for each. */
    for (int i = heading + 1; i < pt_page_count(page); i++)
        pt_page_entry(page, i)->key |= (uint64_t)of << 56;
}

static void build(struct pt_page *page)
{
    const struct pt_rows *functions = pt_snapshot_rows(page->snapshot, PT_ROWS_OF_FUNCTIONS, 0);
    struct pt_entry entry = pt_page_describe(page, PT_ENTRY_FUNCTION, page->subject);

    for (uint32_t i = 0; i < functions->count; i++) {
        if (functions->rows[i].id == page->subject) {
            entry.self = functions->rows[i].self;
            entry.total = functions->rows[i].total;
        }
    }
    entry.role = PT_ROLE_STRONG;
    pt_page_add(page, &entry);
    add_neighbours(page, "Callers", PT_ROWS_OF_CALLERS);
    add_neighbours(page, "Callees", PT_ROWS_OF_CALLEES);
}

const struct pt_view pt_view_calls = {
    .name = "Calls",
    .columns = PT_COLUMNS(&pt_column_total, &pt_column_self, &pt_column_bar, &pt_column_metrics,
                          &pt_column_function, &pt_column_module),
    .sort = &pt_column_total,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ANNOTATE, "Annotate"}),
    .build = build,
    .detail = pt_detail_draw,
    .detail_height = 2,
};
