/* Every function, with its own and its inclusive share. */
#include "src/base/int_map.h"
#include "tui/views/views.h"

/* A counter's own gap where it has one, and otherwise the first event's in CPU time. Returns its
 * share of the whole, or 0. */
static double measure_gap(struct pt_page *page, const char **amount)
{
    const struct pt_snapshot *snapshot = page->snapshot;
    uint32_t metric = pt_screen_weight(page->screen);
    uint64_t events =
        pt_total_gap(snapshot->profile, &snapshot->quality, pt_snapshot_totals(snapshot), metric);
    uint64_t time = pt_quality_not_sampled(snapshot->profile, &snapshot->quality);

    if (events) {
        *amount = pt_page_format(page, "%s events", pt_text_count(events).text);
        return (double)events / pt_snapshot_total(snapshot, metric).value;
    }
    if (!time || metric || snapshot->filter.image != PT_NONE)
        return 0;
    *amount = pt_page_format(page, "%s CPU", pt_text_duration(time).text);
    return (double)time / snapshot->quality.cpu_time;
}

/* It is no part of any metric, so it stands where its share would put it. */
static void add_not_sampled(struct pt_page *page)
{
    uint32_t metric = page->screen->metric;
    struct pt_entry entry = {.kind = PT_ENTRY_NOT_SAMPLED,
                             .key = pt_int_pair(PT_ENTRY_NOT_SAMPLED, 0),
                             .name = "[not sampled]",
                             .place = "",
                             .role = PT_ROLE_WARM};

    if (metric != pt_screen_weight(page->screen) || metric >= page->snapshot->metric_count)
        return;
    entry.order[0] = measure_gap(page, &entry.place);
    if (!entry.order[0] || !pt_entry_matches(&entry, page->screen->filter_text->str))
        return;

    double equivalent = pt_snapshot_totals(page->snapshot)[metric].sum * entry.order[0];
    bool falling = page->sort->number && !page->reversed;
    int index = 0;

    while (index < pt_page_count(page) &&
           (!falling ||
            pt_columns_rank(page, pt_page_entry(page, index)) * (1 - entry.order[0]) >= equivalent))
        index++;
    g_array_insert_val(page->entries, index, entry);
}

/* Such as time on a CPU that no sample saw, under `wall`. */
static void add_stackless(struct pt_page *page)
{
    const struct pt_cell *cells = pt_tree_self(page->snapshot->tree, 0);
    struct pt_entry entry = {.kind = PT_ENTRY_TEXT,
                             .key = pt_int_pair(PT_ENTRY_TEXT, 0),
                             .name = PT_NO_STACK,
                             .place = "see Threads",
                             .role = PT_ROLE_WARM,
                             .self = cells,
                             .total = cells};

    if (!cells[pt_screen_weight(page->screen)].sum ||
        !pt_entry_matches(&entry, page->screen->filter_text->str))
        return;
    pt_page_add(page, &entry);
    pt_page_sort(page, 0);
}

static void build(struct pt_page *page)
{
    pt_page_add_rows(page, PT_ENTRY_FUNCTION,
                     pt_snapshot_rows(page->snapshot, PT_ROWS_OF_FUNCTIONS, 0),
                     pt_snapshot_trends(page->snapshot, PT_TREND_OF_FUNCTIONS,
                                        pt_screen_weight(page->screen), PT_TREND_BUCKETS));
    add_stackless(page);
    add_not_sampled(page);
}

const struct pt_view pt_view_functions = {
    .name = "Functions",
    .columns = PT_COLUMNS(&pt_column_self, &pt_column_total, &pt_column_bar, &pt_column_metrics,
                          &pt_column_trend, &pt_column_function, &pt_column_module),
    .sort = &pt_column_self,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ANNOTATE, "Annotate"}),
    .build = build,
    .detail = pt_detail_draw,
    .detail_height = 2,
};
