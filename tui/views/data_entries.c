#include "tui/views/data_entries.h"

#include "tui/table.h"

void pt_data_entries_add(struct pt_page *page, struct pt_entry entry, const struct pt_data_use *use)
{
    entry.self = entry.total = use->cells;
    entry.use = use;
    pt_page_add(page, &entry);
}

void pt_data_entries_add_line(struct pt_page *page, const struct pt_cache_line *line,
                              unsigned section)
{
    const char *fields = pt_page_own(page, pt_cache_line_fields(line));
    struct pt_entry entry = {
        .kind = PT_ENTRY_CACHE_LINE,
        .key = line->key + section,
        .name = line->sharing
                    ? pt_page_format(page, "%s sharing: %s", pt_sharing_name(line->sharing), fields)
                    : fields,
        .place = pt_page_own(page, pt_cache_line_place(page->screen->profile, line)),
        .role = line->sharing == PT_SHARING_FALSE ? PT_ROLE_HOT : PT_ROLE_PLAIN};

    if (pt_entry_matches(&entry, page->screen->filter_text->str))
        pt_data_entries_add(page, entry, &line->use);
}

static bool has_latency(const struct pt_page *page)
{
    return pt_snapshot_data(page->snapshot, page->screen->metric)->use.timed;
}

static bool has_sources(const struct pt_page *page)
{
    g_autofree char *source =
        pt_data_use_source(&pt_snapshot_data(page->snapshot, page->screen->metric)->use);

    return *source;
}

static void draw_latency(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    g_autofree char *latency = entry->use ? pt_data_use_latency(entry->use) : NULL;

    pt_pen_right(pen, PT_ROLE_PLAIN, latency ?: "");
}

static void draw_source(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    g_autofree char *source = entry->use ? pt_data_use_source(entry->use) : NULL;

    pt_pen_text(pen, PT_ROLE_PLAIN, source ?: "");
}

static void draw_access(struct pt_pen *pen, const struct pt_page *page,
                        const struct pt_entry *entry)
{
    if (entry->use)
        pt_pen_text(pen, entry->use->writes ? PT_ROLE_WARM : PT_ROLE_FAINT,
                    pt_data_use_direction(entry->use));
}

/* A name of data is not a function's, whose scopes could be left out. */
static void draw_name(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_take(pen, entry->indent);
    (entry->kind == PT_ENTRY_CACHE_LINE || entry->kind == PT_ENTRY_THREAD
         ? pt_pen_text
         : pt_pen_name)(pen, pt_columns_name_role(page, entry), entry->name);
}

const struct pt_column *const pt_data_columns[] = {
    &pt_column_share,
    &(const struct pt_column){"Latency", .width = 7, .right = true, .applies = has_latency,
                              .draw = draw_latency},
    &(const struct pt_column){"Served by", .width = 14, .optional = 2, .applies = has_sources,
                              .draw = draw_source},
    &(const struct pt_column){"Access", .width = 6, .draw = draw_access},
    &(const struct pt_column){"Name", .width = 34, .widest = 160, .draw = draw_name},
    &pt_column_place,
    NULL,
};

/* Names need the room that columns for them would take, and agents' metrics have no data. */
static void draw_other_counters(struct pt_pen *pen, const struct pt_page *page,
                                const struct pt_data_use *use)
{
    uint32_t metrics[PT_MAX_METRICS], kept = 0;

    for (uint32_t i = 0, count = pt_columns_other_metrics(page, metrics); i < count; i++) {
        if (pt_profile_metric(page->screen->profile, metrics[i])->kind != PT_METRIC_AGENT)
            metrics[kept++] = metrics[i];
    }
    pt_pen_take(pen, 2);
    pt_table_draw_figures(pen, page, metrics, kept, use->cells);
}

void pt_data_entries_draw_detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    if (!entry->use) {
        pt_detail_draw(page, entry, y);
        return;
    }

    g_autofree char *code = pt_data_use_code(page->screen->profile, entry->use);
    g_autofree char *source = pt_data_use_source(entry->use);
    struct pt_pen pen = pt_pen_at(y + 1);

    pt_detail_draw_identity(page, entry, y);
    if (*source)
        pt_pen_format(&pen, PT_ROLE_PLAIN, " served by %s,", source);
    pt_pen_text(&pen, PT_ROLE_LABEL, " mostly in ");
    pt_pen_name(&pen, PT_ROLE_PLAIN, code);
    draw_other_counters(&pen, page, entry->use);
}
