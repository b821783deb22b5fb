/* Where a counter went: its threads, modules, data addresses and functions. Opening any of the
 * first three narrows the samples to it, and breaks them down again. */
#include "tui/views/views.h"

static const struct breakdown_section {
    const char *title;
    enum pt_entry_kind kind;
    enum pt_rows_of rows;
} sections[] = {
    {"Threads", PT_ENTRY_THREAD, PT_ROWS_OF_THREADS},
    {"Modules", PT_ENTRY_IMAGE, PT_ROWS_OF_IMAGES},
    {"Data addresses", PT_ENTRY_DATUM, PT_ROWS_OF_DATA},
    {"Functions", PT_ENTRY_FUNCTION, PT_ROWS_OF_FUNCTIONS},
};

static bool is_narrowed_to_one(const struct pt_scope *scope, enum pt_entry_kind kind)
{
    return (kind == PT_ENTRY_THREAD && scope->thread != PT_NONE) ||
           (kind == PT_ENTRY_IMAGE && scope->image != PT_NONE) ||
           (kind == PT_ENTRY_DATUM && scope->datum != PT_NONE);
}

/* Rows that only other counters touched are no part of this one's breakdown. */
static void drop_untouched(struct pt_page *page, int first)
{
    uint32_t weight = pt_screen_weight(page->screen);
    int kept = first;

    for (int i = first; i < pt_page_count(page); i++)
        if (pt_page_entry(page, i)->total[weight].samples)
            *pt_page_entry(page, kept++) = *pt_page_entry(page, i);
    g_array_set_size(page->entries, kept);
}

static void build(struct pt_page *page)
{
    /* The sections above the functions are kept short, so that all are in sight at once. */
    int most = MAX(2, LINES / 8 - 1);

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const struct breakdown_section *section = &sections[i];

        if (page->subject == PT_NONE ? is_narrowed_to_one(&page->scope, section->kind)
                                     : page->subject != section->kind)
            continue;

        pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, section->title);

        int first = pt_page_count(page);
        pt_page_add_rows(page, section->kind, pt_snapshot_rows(page->snapshot, section->rows, 0),
                         NULL);
        drop_untouched(page, first);
        if (pt_page_count(page) == first)
            g_array_set_size(page->entries, first - 1);
        else if (page->subject == PT_NONE && section->kind != PT_ENTRY_FUNCTION &&
                 pt_page_count(page) > first + most + 1)
            pt_page_cut_short(page, first + most, section->kind);
    }
}

const struct pt_view pt_view_breakdown = {
    .name = "Breakdown",
    .columns = PT_COLUMNS(&pt_column_self, &pt_column_total, &pt_column_bar, &pt_column_metrics,
                          &pt_column_name, &pt_column_place),
    .sort = &pt_column_self,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ANNOTATE, "Annotate"}),
    .lists_threads = true,
    .build = build,
    .detail = pt_detail_draw_identity,
    .detail_height = 1,
};
