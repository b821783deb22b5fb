/* One variable, field or cache line: who touches which of its bytes, and the code that does. */
#include "src/base/int_map.h"
#include "tui/views/data_entries.h"

static void add_touches(struct pt_page *page, const struct pt_cache_line *line)
{
    static const char *const titles[] = {
        [PT_SHARING_NONE] = "Bytes, by thread",
        [PT_SHARING_FALSE] = "False sharing: move these fields to lines of their own",
        [PT_SHARING_TRUE] = "True sharing: threads contend for the same bytes",
    };

    pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, titles[line->sharing]);
    for (guint at = 0; at < line->touches->len; at++) {
        const struct pt_touch *touch = line->touches->pdata[at];
        struct pt_entry entry = pt_page_describe(page, PT_ENTRY_THREAD, touch->thread);

        entry.key =
            pt_int_hash(touch->who) + (touch->offset << 16 | touch->size << 8 | touch->write);
        entry.place = entry.name;
        entry.name = pt_page_format(page, "+%-2u %s", touch->offset, touch->name);
        pt_data_entries_add(page, entry, &touch->use);
    }
}

static void add_lines(struct pt_page *page, const GPtrArray *lines)
{
    guint most = MAX(2, LINES / 6);

    if (lines->len)
        pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING,
                         lines->len > most ? "Busiest cache lines" : "Cache lines");
    for (guint at = 0; at < MIN(lines->len, most); at++)
        pt_data_entries_add_line(page, lines->pdata[at], 0);
}

static void add_functions(struct pt_page *page)
{
    const struct pt_rows *queried = pt_snapshot_rows(page->snapshot, PT_ROWS_OF_FUNCTIONS, 0);
    g_autofree struct pt_row *rows = g_memdup2(queried->rows, queried->count * sizeof(*rows));
    struct pt_rows ranked = {rows, queried->count, .width = queried->width};

    pt_rows_sort(&ranked, page->screen->profile, page->screen->metric, false);
    pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING,
                     "Code that touches it, and its callers");
    for (uint32_t at = 0; at < ranked.count; at++) {
        struct pt_entry entry = pt_page_describe(page, PT_ENTRY_FUNCTION, rows[at].id);

        entry.self = entry.total = rows[at].total;
        if (pt_cells_empty(rows[at].self, ranked.width))
            entry.role = PT_ROLE_FAINT;
        if (pt_entry_matches(&entry, page->screen->filter_text->str))
            pt_page_add(page, &entry);
    }
}

static void build(struct pt_page *page)
{
    const struct pt_data *data = pt_snapshot_data(page->snapshot, page->screen->metric);

    if (!data->use.samples)
        return;
    if (!page->scope.line)
        add_lines(page, data->lines);
    else if (data->lines->len)
        add_touches(page, data->lines->pdata[0]);
    add_functions(page);
}

static struct pt_scope scope_of(const struct pt_page *page, const struct pt_entry *entry)
{
    struct pt_scope scope = page->scope;

    if (entry->kind == PT_ENTRY_CACHE_LINE) {
        /* All of the line, since its other fields are what it is shared with. */
        scope = (struct pt_scope){
            scope.thread,  scope.image,
            PT_NONE,       .line = ((const struct pt_cache_line *)entry->use)->key,
            scope.process, scope.program};
    } else if (entry->kind == PT_ENTRY_THREAD) {
        scope.thread = entry->id;
    } else {
        scope.datum = entry->id;
        if (entry->kind == PT_ENTRY_FIELD)
            scope.field = ((const struct pt_data_row *)entry->use)->name;
    }
    return scope;
}

bool pt_data_use_act(struct pt_page *page, enum pt_action action)
{
    const struct pt_entry *entry = pt_page_selected(page);

    if (!entry || !entry->use || (action != PT_ACTION_OPEN && action != PT_ACTION_ANNOTATE))
        return false;

    struct pt_scope scope = scope_of(page, entry);
    pt_page_select(page, page->cursor);
    if (action == PT_ACTION_OPEN) {
        pt_screen_push(page->screen,
                       entry->kind == PT_ENTRY_THREAD ? &pt_view_breakdown : &pt_view_data_use,
                       entry->kind == PT_ENTRY_THREAD ? entry->place : entry->name, PT_NONE)
            ->scope = scope;
        return true;
    }

    uint32_t function = pt_data_use_frame(page->screen->profile, entry->use)->function;
    const struct pt_function *row = pt_profile_function(page->screen->profile, function);
    if (row->image == PT_IMAGE_MARKERS)
        return false;
    pt_screen_push(page->screen, &pt_view_lines, pt_page_format(page, "%s lines", row->name),
                   function)
        ->scope = scope;
    return true;
}

const struct pt_view pt_view_data_use = {
    .name = "Accesses",
    .empty = "No sample touched this in this stretch of time.",
    .columns = pt_data_columns,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ANNOTATE, "Annotate"}),
    .build = build,
    .act = pt_data_use_act,
    .detail = pt_data_entries_draw_detail,
    .detail_height = 2,
};
