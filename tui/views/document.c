/* Pages of text that scrolls. */
#include "tui/views/views.h"

void pt_document_add(struct pt_page *page, enum pt_role role, int indent, const char *text)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new();

    pt_pen_wrap(text, COLS - indent, lines);
    for (guint i = 0; i < lines->len; i++)
        pt_page_add_text(page, PT_ENTRY_TEXT, role, pt_page_own(page, lines->pdata[i]))->indent =
            indent;
}

void pt_document_draw(struct pt_page *page, struct pt_area area)
{
    pt_page_scroll(page, area);
    for (int y = area.top, i = page->top; y < area.bottom && i < pt_page_count(page); y++, i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);
        struct pt_pen pen = pt_pen_at(y);

        pt_pen_take(&pen, entry->indent);
        pt_pen_text(&pen, pt_columns_name_role(page, entry), entry->name);
    }
}
