/* The key table, in as many columns as fit. */
#include "tui/views/views.h"

#define KEYS_WIDTH 14
#define COLUMN_WIDTH 40

static void build(struct pt_page *page)
{
    for (enum pt_action action = PT_ACTION_NONE + 1; action < PT_ACTIONS; action++) {
        const struct pt_binding *binding = &pt_bindings[action];

        if (binding->section)
            pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, binding->section);
        if (binding->help)
            pt_page_add_text(page, PT_ENTRY_TEXT, PT_ROLE_PLAIN, binding->help);

        struct pt_entry *line = pt_page_entry(page, pt_page_count(page) - 1);
        line->place =
            pt_page_format(page, "%s%s%s", line->place, *line->place ? ", " : "", binding->names);
    }
}

static void draw_binding(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    if (entry->kind != PT_ENTRY_HEADING) {
        struct pt_pen keys = pt_pen_take(pen, KEYS_WIDTH - 1);

        pt_pen_right(&keys, PT_ROLE_STRONG, entry->place);
    }
    pt_pen_format(pen, pt_columns_name_role(page, entry), " %s", entry->name);
}

static void draw(struct pt_page *page, struct pt_area area)
{
    int columns = MAX(COLS / COLUMN_WIDTH, 1), height = area.bottom - area.top;
    int rows = MAX((pt_page_count(page) + columns - 1) / columns, 1);

    page->top = CLAMP(page->top, 0, MAX(rows - height, 0));
    for (int row = page->top; row < MIN(rows, page->top + height); row++) {
        struct pt_pen pen = pt_pen_at(area.top + row - page->top);

        for (int i = row; i < pt_page_count(page); i += rows) {
            struct pt_pen field = pt_pen_take(&pen, COLUMN_WIDTH);

            draw_binding(&field, page, pt_page_entry(page, i));
        }
    }
}

const struct pt_view pt_view_help = {
    .name = "Help",
    .document = true,
    .build = build,
    .draw = draw,
};
