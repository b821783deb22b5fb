/* Shared cache lines, then variables and mappings with their fields, then all cache lines. The
 * subject is the one section to list in full, or PT_NONE for the top of each. */
#include "src/base/int_map.h"
#include "tui/views/data_entries.h"

#define TRIMMINGS 12 /* the screen's rows that no list can have */
#define FEW_FIELDS 4

enum data_section {
    SHARED_LINES,
    VARIABLES,
    ALL_LINES,
    SECTIONS
};

static void add_variable(struct pt_page *page, const struct pt_data_row *row)
{
    const char *text = page->screen->filter_text->str;
    int first = pt_page_count(page);
    struct pt_entry entry = pt_page_describe(page, PT_ENTRY_DATUM, row->datum);
    bool matches = pt_entry_matches(&entry, text);
    guint fields = pt_data_row_is_whole(row) ? 0 : row->fields->len;

    entry.role = g_str_equal(row->name, PT_UNKNOWN_DATA) ? PT_ROLE_WARM : PT_ROLE_PLAIN;
    pt_data_entries_add(page, entry, &row->use);
    for (guint at = 0; at < fields; at++) {
        const struct pt_data_row *field = row->fields->pdata[at];
        struct pt_entry part = {.kind = PT_ENTRY_FIELD,
                                .id = row->datum,
                                .key = pt_int_hash((uintptr_t)field->name) + row->datum,
                                .name = pt_data_field_label(row, field),
                                .place = "",
                                .indent = 2};

        if (matches ? page->subject != PT_NONE || at < FEW_FIELDS : pt_entry_matches(&part, text))
            pt_data_entries_add(page, part, &field->use);
    }
    if (!matches && pt_page_count(page) == first + 1)
        g_array_set_size(page->entries, first);
}

static void add_rows(struct pt_page *page, const struct pt_data *data, enum data_section section)
{
    for (guint at = 0; section == VARIABLES && at < data->rows->len; at++) {
        const struct pt_data_row *row = data->rows->pdata[at];

        if (row->use.samples)
            add_variable(page, row);
    }
    for (guint at = 0; section != VARIABLES && at < data->lines->len; at++) {
        const struct pt_cache_line *line = data->lines->pdata[at];

        if (line->sharing || section == ALL_LINES)
            pt_data_entries_add_line(page, line, section);
    }
}

static bool hides_fields(const struct pt_data *data)
{
    for (guint at = 0; at < data->rows->len; at++) {
        if (((const struct pt_data_row *)data->rows->pdata[at])->fields->len > FEW_FIELDS)
            return true;
    }
    return false;
}

static void add_section(struct pt_page *page, enum data_section section, int most)
{
    static const char *const titles[SECTIONS] = {"Shared cache lines", "Variables and mappings",
                                                 "Cache lines"};
    const struct pt_data *data = pt_snapshot_data(page->snapshot, page->screen->metric);
    int first = pt_page_count(page) + 1;

    pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, titles[section]);
    add_rows(page, data, section);

    int count = pt_page_count(page) - first;
    pt_page_entry(page, first - 1)->name = pt_page_format(
        page, "%s%s%s", titles[section], pt_data_use_basis(&data->use), count ? "" : ": none seen");
    if (count > most || (page->subject == PT_NONE && section == VARIABLES && hides_fields(data))) {
        g_array_set_size(page->entries, first + MIN(count, most - 1));
        pt_page_add(page,
                    &(struct pt_entry){PT_ENTRY_MORE, section, pt_int_pair(PT_ENTRY_MORE, section),
                                       "… more", "", .role = PT_ROLE_FAINT});
    }
}

static void build(struct pt_page *page)
{
    int room = MAX(LINES - TRIMMINGS, 8);

    if (!pt_snapshot_data(page->snapshot, page->screen->metric)->use.samples)
        return;
    if (page->subject != PT_NONE) {
        add_section(page, page->subject, INT_MAX);
        return;
    }
    add_section(page, SHARED_LINES, MAX(room / 3, 2));
    add_section(page, VARIABLES, MAX(room - room / 4 - pt_page_count(page) + 1, 3));
    add_section(page, ALL_LINES, MAX(room - pt_page_count(page) + 2, 2));
}

static bool act(struct pt_page *page, enum pt_action action)
{
    const struct pt_entry *entry = pt_page_selected(page);

    if (action != PT_ACTION_OPEN || !entry || entry->kind != PT_ENTRY_MORE)
        return pt_data_use_act(page, action);
    pt_page_select(page, page->cursor);
    pt_screen_push(page->screen, &pt_view_data, "all", entry->id);
    return true;
}

static bool has_content(const struct pt_profile *profile)
{
    return pt_profile_count(profile, PT_TABLE_ACCESSES);
}

const struct pt_view pt_view_data = {
    .name = "Data",
    .empty = "No sample touched data in this stretch of time, or nothing passes the filters.",
    .columns = pt_data_columns,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ANNOTATE, "Annotate"}),
    .has_content = has_content,
    .build = build,
    .act = act,
    .detail = pt_data_entries_draw_detail,
    .detail_height = 2,
};
