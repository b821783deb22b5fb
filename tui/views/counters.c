/* Each metric's total, rate and trend, and how much of the time its counter really ran. */
#include <math.h>

#include "tui/header.h"
#include "tui/views/views.h"

static const struct pt_metric *metric_of(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_profile_metric(page->screen->profile, entry->id);
}

static double total_of(const struct pt_page *page, const struct pt_entry *entry)
{
    return pt_snapshot_total(page->snapshot, entry->id).value;
}

static void draw_name(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_clip(pen, PT_ROLE_GOOD, entry->id == page->screen->metric ? "● " : "  ");
    pt_pen_text(pen, pt_columns_name_role(page, entry), entry->name);
}

static void draw_total(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    struct pt_total total = pt_snapshot_total(page->snapshot, entry->id);
    g_autofree char *text =
        g_strconcat(total.basis == PT_TOTAL_AT_LEAST ? ">" : "",
                    pt_format_value(metric_of(page, entry)->unit, total.value).text, NULL);

    pt_pen_right(pen, PT_ROLE_STRONG, text);
}

static bool was_sampled_throughout(const struct pt_snapshot *snapshot,
                                   const struct pt_metric *metric)
{
    uint64_t from = MAX(snapshot->filter.from, pt_profile_start(snapshot->profile));
    uint64_t to = MIN(snapshot->filter.to, pt_profile_end(snapshot->profile));

    return metric->since <= from && (!metric->until || metric->until >= to);
}

static void draw_rate(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_metric *metric = metric_of(page, entry);
    double seconds = (double)page->snapshot->quality.duration / PT_SECOND;

    if (metric->kind != PT_METRIC_DERIVED && seconds > 0 &&
        was_sampled_throughout(page->snapshot, metric))
        pt_pen_right(pen, PT_ROLE_PLAIN,
                     pt_format_value(metric->unit, total_of(page, entry) / seconds).text);
}

static void draw_trend(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    double trend[PT_TREND_BUCKETS];

    pt_snapshot_metric_trend(page->snapshot, entry->id, trend);
    pt_pen_chart(pen, PT_ROLE_TREND, trend, PT_TREND_BUCKETS);
}

static void draw_samples(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    if (metric_of(page, entry)->kind != PT_METRIC_DERIVED)
        pt_pen_right(pen, PT_ROLE_PLAIN,
                     pt_text_count(pt_snapshot_totals(page->snapshot)[entry->id].samples).text);
}

static double running_share(const struct pt_page *page, const struct pt_entry *entry)
{
    const struct pt_quality *quality = &page->snapshot->quality;
    uint64_t enabled = quality->counters[entry->id].enabled;

    return enabled ? MIN((double)quality->counters[entry->id].running / enabled, 1) : NAN;
}

static void draw_running(struct pt_pen *pen, const struct pt_page *page,
                         const struct pt_entry *entry)
{
    double share = running_share(page, entry);

    if (metric_of(page, entry)->dropped)
        pt_pen_right(pen, PT_ROLE_WARNING, "dropped");
    else
        pt_pen_right(pen, share < 0.99 ? PT_ROLE_WARNING : PT_ROLE_PLAIN,
                     pt_format_share(share).text);
}

static void draw_throttled(struct pt_pen *pen, const struct pt_page *page,
                           const struct pt_entry *entry)
{
    uint64_t times = page->snapshot->quality.counters[entry->id].throttled;

    if (metric_of(page, entry)->kind == PT_METRIC_EVENT)
        pt_pen_right(pen, times ? PT_ROLE_WARNING : PT_ROLE_FAINT, pt_text_count(times).text);
}

/* An event that was asked for keeps its row, which says why it is zero and lets it be dropped. */
static void build(struct pt_page *page)
{
    static const enum pt_metric_kind order[] = {PT_METRIC_EVENT, PT_METRIC_AGENT,
                                                PT_METRIC_DERIVED};
    g_autoptr(GString) zeros = g_string_new(NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        for (uint32_t id = 0; id < page->snapshot->metric_count; id++) {
            struct pt_entry entry = pt_page_describe(page, PT_ENTRY_METRIC, id);

            if (metric_of(page, &entry)->kind != order[i])
                continue;
            if (order[i] != PT_METRIC_AGENT || id == page->screen->metric ||
                pt_snapshot_has_values(page->snapshot, id))
                pt_page_add(page, &entry);
            else
                g_string_append_printf(zeros, "%s%s", zeros->len ? ", " : "", entry.name);
        }
    }
    if (zeros->len)
        pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_FAINT,
                         pt_page_format(page, "Nothing in %s", zeros->str));
}

static void draw_basis(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    struct pt_total total = pt_snapshot_total(page->snapshot, entry->id);

    if (metric_of(page, entry)->kind == PT_METRIC_DERIVED)
        pt_pen_format(pen, PT_ROLE_PLAIN, " The total is computed from the %s.",
                      total.basis == PT_TOTAL_COUNTED ? "counts" : "samples");
    else if (total.counted)
        pt_pen_format(pen, PT_ROLE_PLAIN, " Counted%s; %s is in samples.",
                      total.basis == PT_TOTAL_AT_LEAST ? " in part of the target" : "",
                      pt_format_share(1 - (double)total.not_sampled / total.value).text);
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct pt_metric *metric = metric_of(page, entry);
    struct pt_short_text rate = pt_header_sampling_rate(metric);
    struct pt_pen pen = pt_pen_at(y), second = pt_pen_at(y + 1);
    double running = running_share(page, entry);

    pt_pen_format(&pen, PT_ROLE_STRONG, " %s", metric->name);
    if (metric->kind == PT_METRIC_DERIVED)
        pt_pen_format(&pen, PT_ROLE_PLAIN, " = %s", metric->formula);
    else if (metric->kind == PT_METRIC_EVENT)
        pt_pen_format(&pen, PT_ROLE_PLAIN, "  %s%s%s", rate.text, *rate.text ? ", " : "",
                      metric->precise ? "precise" : "not precise: a sample may land a little late");
    if (running == 0)
        pt_pen_text(&second, PT_ROLE_ALARM, " It never got a hardware counter: use fewer events.");
    else if (running < 0.99)
        pt_pen_text(&second, PT_ROLE_WARNING,
                    " It shares a counter, so its figures are scaled up.");
    if (page->snapshot->quality.counters[entry->id].throttled)
        pt_pen_text(&second, PT_ROLE_WARNING, " Throttled: lower -F.");
    draw_basis(&second, page, entry);
}

static const struct pt_column name_column = {
    .title = "  Counter", .width = 22, .widest = 44, .draw = draw_name};
static const struct pt_column total_column = {
    .title = "Total", .width = 7, .right = true, .draw = draw_total};
static const struct pt_column rate_column = {
    .title = "Per sec", .width = 8, .right = true, .draw = draw_rate};
static const struct pt_column trend_column = {.title = "Trend",
                                              .merged_title = "~Trend",
                                              .width = PT_TREND_BUCKETS,
                                              .optional = 2,
                                              .draw = draw_trend};
static const struct pt_column samples_column = {
    .title = "Samples", .width = 7, .optional = 4, .right = true, .draw = draw_samples};
static const struct pt_column running_column = {
    .title = "Running", .width = 8, .optional = 1, .right = true, .draw = draw_running};
static const struct pt_column throttled_column = {
    .title = "Throttled", .width = 10, .optional = 3, .right = true, .draw = draw_throttled};

const struct pt_view pt_view_counters = {
    .name = "Counters",
    .columns = PT_COLUMNS(&name_column, &total_column, &rate_column, &trend_column, &samples_column,
                          &running_column, &throttled_column),
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ADD_EVENTS, "Add"},
                          {PT_ACTION_DROP_EVENT, "Drop"}),
    .build = build,
    .detail = detail,
    .detail_height = 2,
};
