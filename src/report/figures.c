#include "src/report/figures.h"

#include <inttypes.h>

#include "src/profile/topdown.h"
#include "src/profile/totals.h"
#include "src/profile/wait_rows.h"
#include "src/report/head.h"
#include "src/report/names.h"
#include "src/report/programs.h"
#include "src/report/waiting.h"

struct text_report {
    bool by_total;
    pt_text_part_fn *write_part;
    bool has_parts;
};

static void write_thread_title(const struct pt_report *report, const struct pt_row *thread)
{
    uint32_t id = report->options->metric;
    const struct pt_metric *metric = pt_profile_metric(report->profile, id);
    g_autofree char *label = pt_part_label(report, thread);
    double total = pt_metric_value(report->profile, id, thread->total);

    fprintf(report->out, "\n== %s %s: %s %s\n", report->options->per_program ? "Program" : "Thread",
            label, metric->name, pt_value_text(metric->unit, total).text);
}

/* Of the metrics of wall time, a table of events has room for one. */
static bool is_left_out(const struct pt_report *report, uint32_t id)
{
    return pt_wait_metric_is_aside(report->profile, id, report->options->metric) &&
           id != pt_wait_metrics_find(report->profile).off_cpu;
}

static bool has_figure(const struct pt_report *report, const struct pt_row *row, uint32_t width)
{
    for (uint32_t id = 0; id < width; id++)
        if (row->total[id].samples && !is_left_out(report, id))
            return true;
    return false;
}

/* Drops the rows that have a figure in no column. */
static void drop_mere_waits(const struct pt_report *report, struct pt_rows *functions)
{
    uint32_t kept = 0;

    for (uint32_t at = 0; at < functions->count; at++)
        if (has_figure(report, &functions->rows[at], functions->width))
            functions->rows[kept++] = functions->rows[at];
    functions->count = kept;
}

static void write_titled_part(const struct pt_report *report, const struct pt_filter *filter,
                              const struct pt_row *thread, void *user)
{
    struct text_report *text = user;
    g_autoptr(pt_listing) listing = pt_listing_create(report, filter, text->by_total);

    pt_listing_narrow(listing, report);
    if (report->options->function)
        pt_listing_add_branching(listing, report);
    else
        drop_mere_waits(report, &listing->functions);
    if (!listing->functions.count)
        return;
    if (thread)
        write_thread_title(report, thread);
    text->write_part(report, listing);
    text->has_parts = true;
}

/* What no sample covers. */
struct gaps {
    uint64_t cpu_time;
    uint64_t events[PT_MAX_METRICS];
    bool any;
};

static struct gaps measure_gaps(const struct pt_report *report, const struct pt_listing *listing)
{
    const struct pt_profile *profile = report->profile;
    struct gaps gaps = {0};
    struct pt_quality quality;

    if (report->options->function || pt_report_is_exact(report))
        return gaps;
    pt_quality_measure(profile, &listing->filter, &quality);
    gaps.cpu_time = pt_quality_not_sampled(profile, &quality);
    gaps.any = gaps.cpu_time;
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        if (id != report->options->metric && pt_topdown_owns(profile, id))
            continue;
        gaps.events[id] = pt_total_gap(profile, &quality, listing->whole, id);
        gaps.any |= gaps.events[id] > 0;
    }
    return gaps;
}

char *pt_report_not_sampled(const struct pt_report *report, const struct pt_listing *listing,
                            const char *after_time)
{
    struct gaps gaps = measure_gaps(report, listing);
    GString *text = g_string_new(NULL);

    if (gaps.cpu_time)
        g_string_append_printf(text, "%s%s", pt_text_duration(gaps.cpu_time).text, after_time);
    for (uint32_t id = 0; id < pt_profile_count(report->profile, PT_TABLE_METRICS); id++) {
        const struct pt_metric *metric = pt_profile_metric(report->profile, id);

        if (gaps.events[id])
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                                   pt_value_text(metric->unit, gaps.events[id]).text, metric->name);
    }
    return g_string_free(text, false);
}

/* Threads without a sample have no table, so their time would show nowhere else. */
static void write_gaps_of_all_threads(const struct pt_report *report)
{
    g_autoptr(pt_listing) all = pt_listing_create(report, &report->options->filter, false);
    g_autofree char *unseen = pt_report_not_sampled(report, all, "");

    if (*unseen)
        fprintf(report->out, "\nIn all threads: %s [not sampled]\n", unseen);
}

void pt_text_report_write(const struct pt_report *report, bool by_total,
                          pt_text_part_fn *write_part)
{
    const struct pt_report_options *options = report->options;
    g_auto(pt_head) head = pt_head_of(report->profile, &options->filter, options->metric);
    struct text_report text = {.by_total = by_total, .write_part = write_part};

    fputs(head.opening, report->out);
    if (options->per_program && !options->function)
        pt_programs_write(report);
    pt_report_each_part(report, write_titled_part, &text);
    if (!text.has_parts)
        fprintf(report->out, "\nNo samples%s.\n", options->function ? " in that function" : "");
    if (!text.has_parts && !pt_report_is_split(report) && !options->function)
        pt_waiting_write(report);
    if (!text.has_parts || pt_report_is_split(report))
        write_gaps_of_all_threads(report);
    fprintf(report->out, "\n%s", head.caveats);
}

/* Metrics beside the report's own, with the count of calls first. Returns how many there are. */
static uint32_t list_other_metrics(const struct pt_report *report, uint32_t *others)
{
    uint32_t calls = pt_profile_find_metric(report->profile, PT_CALLS_METRIC);
    uint32_t count = 0;

    if (calls != PT_NONE && calls != report->options->metric)
        others[count++] = calls;
    for (uint32_t id = 0; id < pt_profile_count(report->profile, PT_TABLE_METRICS); id++)
        if (id != calls && id != report->options->metric && !pt_topdown_owns(report->profile, id) &&
            !is_left_out(report, id))
            others[count++] = id;
    return count;
}

struct pt_grid *pt_figures_create(const struct pt_report *report)
{
    struct pt_grid *grid = pt_grid_create();
    uint32_t others[PT_MAX_METRICS];
    uint32_t count = list_other_metrics(report, others);

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Self%", "Self", "Total%", "Total");
    if (pt_report_is_exact(report))
        pt_grid_columns(grid, PT_ALIGN_RIGHT, "Children");
    for (uint32_t at = 0; at < count; at++)
        pt_grid_columns(grid, PT_ALIGN_RIGHT, pt_profile_metric(report->profile, others[at])->name);
    return grid;
}

static void add_value(struct pt_grid *grid, const struct pt_profile *profile, uint32_t metric,
                      const struct pt_cell *cells)
{
    const struct pt_metric *row = pt_profile_metric(profile, metric);

    if (!cells)
        pt_grid_cell(grid, "");
    else if (row->kind == PT_METRIC_AGENT && g_str_equal(row->name, PT_CALLS_METRIC))
        pt_grid_printf(grid, "%" PRIu64, cells[metric].sum); /* exact, so not rounded */
    else
        pt_grid_cell(grid, pt_value_text(row->unit, pt_metric_value(profile, metric, cells)).text);
}

static void add_children(struct pt_grid *grid, uint32_t metric, const struct pt_cell *self,
                         const struct pt_cell *total)
{
    if (self && total)
        pt_grid_cell(grid,
                     pt_value_text(PT_UNIT_NANOSECONDS,
                                   total[metric].sum - MIN(self[metric].sum, total[metric].sum))
                         .text);
    else
        pt_grid_cell(grid, "");
}

/* Few rows have any of an agent's times, and a column without a figure is left out. */
static bool is_absent(const struct pt_profile *profile, uint32_t id, const struct pt_cell *self,
                      const struct pt_cell *whole)
{
    const struct pt_metric *metric = pt_profile_metric(profile, id);

    if (metric->kind == PT_METRIC_AGENT && metric->unit == PT_UNIT_NANOSECONDS)
        return !self || !self[id].sum;
    return !whole[id].sum && !pt_is_derived(profile, id);
}

void pt_figures_add(struct pt_grid *grid, const struct pt_report *report,
                    const struct pt_cell *self, const struct pt_cell *total,
                    const struct pt_cell *whole)
{
    const struct pt_cell *const sides[] = {self, total};
    uint32_t metric = report->options->metric;
    uint32_t others[PT_MAX_METRICS];
    uint32_t count = list_other_metrics(report, others);

    for (size_t at = 0; at < G_N_ELEMENTS(sides); at++) {
        pt_grid_cell(grid,
                     sides[at] ? pt_share_text(sides[at][metric].sum, whole[metric].sum).text : "");
        add_value(grid, report->profile, metric, sides[at]);
    }
    if (pt_report_is_exact(report))
        add_children(grid, metric, self, total);
    for (uint32_t at = 0; at < count; at++)
        add_value(grid, report->profile, others[at],
                  is_absent(report->profile, others[at], self, whole) ? NULL : self);
}

struct pt_grid *pt_function_table_create(const struct pt_report *report)
{
    struct pt_grid *grid = pt_figures_create(report);

    pt_grid_columns(grid, PT_ALIGN_LEFT, "Module", "Function");
    return grid;
}

void pt_function_table_add(struct pt_grid *grid, const struct pt_report *report,
                           const struct pt_listing *listing, const struct pt_row *row,
                           const char *prefix)
{
    pt_figures_add(grid, report, row->self, row->total, listing->whole);
    pt_grid_cell(grid, pt_module_name(report->profile, row->id));
    pt_grid_printf(grid, "%s%s", prefix, report->labels[row->id]);
}

static void add_gap(struct pt_grid *grid, const struct pt_report *report, const struct gaps *gaps,
                    uint32_t metric)
{
    enum pt_unit unit = pt_profile_metric(report->profile, metric)->unit;

    pt_grid_cell(grid, gaps->events[metric] ? pt_value_text(unit, gaps->events[metric]).text : "");
}

/* It has no shares, since it is no part of any metric. CPU time stands under Self, unless that
 * column is of events that were counted, of waiting or of a ratio. */
static void add_not_sampled(struct pt_grid *grid, const struct pt_report *report,
                            const struct gaps *gaps)
{
    const struct pt_metric *metric = pt_profile_metric(report->profile, report->options->metric);
    bool takes_time = metric->kind == PT_METRIC_EVENT &&
                      (!metric->counted || metric->unit == PT_UNIT_NANOSECONDS);
    struct pt_short_text time =
        gaps->cpu_time ? pt_text_duration(gaps->cpu_time) : (struct pt_short_text){""};
    uint32_t others[PT_MAX_METRICS];
    uint32_t count = list_other_metrics(report, others);

    pt_grid_cell(grid, "");
    if (takes_time)
        pt_grid_cell(grid, time.text);
    else
        add_gap(grid, report, gaps, report->options->metric);
    pt_grid_skip(grid, count + 2);
    for (uint32_t at = 0; at < count; at++)
        add_gap(grid, report, gaps, others[at]);
    if (!takes_time && gaps->cpu_time)
        pt_grid_printf(grid, "%s of CPU", time.text);
    else
        pt_grid_cell(grid, "");
    pt_grid_cell(grid, "[not sampled]");
}

void pt_function_table_write(struct pt_grid *grid, const struct pt_report *report,
                             const struct pt_listing *listing)
{
    struct gaps gaps = measure_gaps(report, listing);
    uint32_t count = listing->functions.count;
    uint32_t shown = pt_rows_shown(count, report->options->limit);

    if (gaps.any)
        add_not_sampled(grid, report, &gaps);
    fprintf(report->out, "\nFunctions by %s",
            pt_profile_metric(report->profile, report->options->metric)->name);
    if (shown < count)
        fprintf(report->out, ", the first %u of %u", shown, count);
    fputs(":\n", report->out);
    pt_grid_write(grid, report->out);
}
