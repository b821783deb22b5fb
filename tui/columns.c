#include "tui/columns.h"

#include <math.h>

#include "src/profile/topdown.h"
#include "tui/screen.h"

#define HOT_SHARE 0.20
#define WARM_SHARE 0.05
#define SLIGHT_TIME_DIVISOR 1000

struct pt_short_text pt_format_share(double share)
{
    struct pt_short_text result = {""};

    if (share > 0 && share < 0.0005)
        return (struct pt_short_text){"<0.1%"};
    if (!isnan(share))
        snprintf(result.text, sizeof(result.text), "%.*f%%", share < 0.9995, 100 * share);
    return result;
}

struct pt_short_text pt_format_value(enum pt_unit unit, double value)
{
    struct pt_short_text result = {""};

    if (isnan(value))
        return result;
    if (unit == PT_UNIT_NANOSECONDS)
        return pt_text_duration(value);
    if (unit == PT_UNIT_PERCENT)
        return pt_format_share(value);
    if (unit == PT_UNIT_COUNT || fabs(value) >= 10)
        return pt_text_count(value);
    snprintf(result.text, sizeof(result.text), value && fabs(value) < 0.01 ? "%.0e" : "%.2f",
             value);
    return result;
}

const struct pt_cell *pt_columns_cells(const struct pt_page *page, const struct pt_entry *entry)
{
    bool inclusive = page->sort == &pt_column_total ||
                     (page->sort != &pt_column_self && page->view->sort == &pt_column_total);

    return inclusive ? entry->total : entry->self;
}

static double ranking_value(const struct pt_page *page, const struct pt_cell *cells)
{
    return cells ? pt_metric_value(page->screen->profile, page->screen->metric, cells) : NAN;
}

double pt_columns_rank(const struct pt_page *page, const struct pt_entry *entry)
{
    return ranking_value(page, pt_columns_cells(page, entry));
}

/* Agents add their metrics in case they are needed, and room is short. */
static bool is_blank(const struct pt_page *page, uint32_t metric)
{
    uint64_t stackless = pt_tree_self(page->snapshot->tree, 0)[metric].samples;
    struct pt_cell whole = pt_snapshot_totals(page->snapshot)[metric];

    /* Some row has 100% even of a few microseconds. */
    if (pt_profile_metric(page->screen->profile, metric)->unit == PT_UNIT_NANOSECONDS &&
        whole.sum < page->snapshot->quality.duration / SLIGHT_TIME_DIVISOR)
        return true;
    return whole.samples == (page->view->lists_threads ? 0 : stackless);
}

/* What the user asked for comes first, and then what agents add by themselves. */
enum column_place {
    PLACE_FIRST_RATIO, /* IPC, as a rule */
    PLACE_RATE,
    PLACE_EVENT,
    PLACE_RATIO,
    PLACE_AGENT,
    PLACE_NONE,
};

static enum column_place place_of(const struct pt_page *page, uint32_t id, bool *has_ratio)
{
    const struct pt_metric *metric = pt_profile_metric(page->screen->profile, id);

    if (id == page->screen->metric || metric->kind == PT_METRIC_SAMPLES ||
        pt_topdown_owns(page->screen->profile, id) ||
        (metric->dropped && !pt_snapshot_totals(page->snapshot)[id].samples))
        return PLACE_NONE;
    if (metric->kind == PT_METRIC_AGENT)
        return is_blank(page, id) ? PLACE_NONE : PLACE_AGENT;
    if (metric->kind == PT_METRIC_EVENT)
        return PLACE_EVENT;
    if (*has_ratio)
        return metric->unit == PT_UNIT_PERCENT ? PLACE_RATE : PLACE_RATIO;
    *has_ratio = true;
    return PLACE_FIRST_RATIO;
}

uint32_t pt_columns_other_metrics(const struct pt_page *page, uint32_t metrics[PT_MAX_METRICS])
{
    enum column_place places[PT_MAX_METRICS];
    uint32_t width = page->snapshot->metric_count, count = 0;
    bool has_ratio = false;

    for (uint32_t id = 0; id < width; id++)
        places[id] = place_of(page, id, &has_ratio);
    for (enum column_place place = 0; place < PLACE_NONE; place++)
        for (uint32_t id = 0; id < width; id++)
            if (places[id] == place)
                metrics[count++] = id;
    return count;
}

/* NAN for a ratio. */
static double share_of(const struct pt_page *page, uint32_t metric, const struct pt_cell *cells)
{
    uint64_t whole = pt_snapshot_totals(page->snapshot)[metric].sum;

    return cells && whole ? (double)cells[metric].sum / whole : NAN;
}

struct pt_short_text pt_columns_figure(const struct pt_page *page, uint32_t metric,
                                       const struct pt_cell *cells)
{
    const struct pt_metric *described = pt_profile_metric(page->screen->profile, metric);
    bool ratio = described->kind == PT_METRIC_DERIVED;

    if (!cells || (!ratio && !cells[metric].samples))
        return (struct pt_short_text){""};
    if (ratio || page->screen->counts)
        return pt_format_value(described->unit,
                               pt_metric_value(page->screen->profile, metric, cells));
    return pt_format_share(share_of(page, metric, cells));
}

void pt_columns_draw_figure(struct pt_pen *pen, const struct pt_page *page, uint32_t metric,
                            const struct pt_cell *cells)
{
    double share = share_of(page, metric, cells);
    enum pt_role role = PT_ROLE_PLAIN;

    if (share >= WARM_SHARE)
        role = share >= HOT_SHARE ? PT_ROLE_HOT : PT_ROLE_WARM;
    pt_pen_right(pen, role, pt_columns_figure(page, metric, cells).text);
}

enum pt_role pt_columns_name_role(const struct pt_page *page, const struct pt_entry *entry)
{
    const char *search = page->screen->search_text->str;

    return *search && pt_entry_matches(entry, search) ? PT_ROLE_MATCH : entry->role;
}

static void draw_self(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    if (entry->kind == PT_ENTRY_NOT_SAMPLED) {
        g_autofree char *text = g_strdup_printf("(%.0f%%)", 100 * entry->order[0]);

        pt_pen_right(pen, entry->role, text);
    } else {
        pt_columns_draw_figure(pen, page, page->screen->metric, entry->self);
    }
}

static void draw_total(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    if (pt_columns_cells(page, entry) == entry->total)
        pt_columns_draw_figure(pen, page, page->screen->metric, entry->total);
    else
        pt_pen_right(pen, PT_ROLE_PLAIN,
                     pt_columns_figure(page, page->screen->metric, entry->total).text);
}

static double self_number(const struct pt_page *page, const struct pt_entry *entry)
{
    return ranking_value(page, entry->self);
}

static double total_number(const struct pt_page *page, const struct pt_entry *entry)
{
    return ranking_value(page, entry->total);
}

static void draw_bar(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    if (page->largest > 0)
        pt_pen_bar(pen, PT_ROLE_BAR, pt_columns_rank(page, entry) / page->largest);
}

static void draw_trend(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    double values[PT_TREND_BUCKETS] = {0};

    for (int i = 0; entry->trend && i < PT_TREND_BUCKETS; i++)
        values[i] = entry->trend[i];
    pt_pen_chart(pen, PT_ROLE_TREND, values, PT_TREND_BUCKETS);
}

static void draw_name(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_take(pen, entry->indent);
    pt_pen_name(pen, pt_columns_name_role(page, entry), entry->name);
}

static void draw_place(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_text(pen, PT_ROLE_FAINT, entry->place);
}

const char *pt_columns_name(const struct pt_page *page, const struct pt_entry *entry)
{
    return entry->name;
}

static const char *place_text(const struct pt_page *page, const struct pt_entry *entry)
{
    return entry->place;
}

const struct pt_column pt_column_self = {
    .title = "Self", .width = 6, .right = true, .draw = draw_self, .number = self_number};
const struct pt_column pt_column_total = {
    .title = "Total", .width = 6, .right = true, .draw = draw_total, .number = total_number};
const struct pt_column pt_column_share = {
    .title = "Share", .width = 6, .right = true, .draw = draw_self, .number = self_number};
const struct pt_column pt_column_bar = {
    .title = "", .width = 6, .widest = 12, .optional = 2, .draw = draw_bar};
const struct pt_column pt_column_trend = {.title = "Trend",
                                          .merged_title = "~Trend",
                                          .width = PT_TREND_BUCKETS,
                                          .optional = 3,
                                          .draw = draw_trend};
const struct pt_column pt_column_function = {
    .title = "Function", .width = 22, .widest = 160, .draw = draw_name, .text = pt_columns_name};
const struct pt_column pt_column_name = {
    .title = "Name", .width = 22, .widest = 160, .draw = draw_name, .text = pt_columns_name};
const struct pt_column pt_column_module = {.title = "Module",
                                           .width = 12,
                                           .widest = 28,
                                           .optional = 1,
                                           .draw = draw_place,
                                           .text = place_text};
const struct pt_column pt_column_place = {
    .title = "In", .width = 14, .widest = 28, .optional = 1, .draw = draw_place};
const struct pt_column pt_column_metrics = {.title = "", .width = 6, .right = true};
