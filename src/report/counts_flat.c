/* Exact counts as plain tables. */
#include <math.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/report/count_sheet.h"
#include "src/report/grid.h"
#include "src/report/head.h"

#define NOT_KNOWN "-"
#define TIME_WIDTH 9
#define LEAST_WIDTH 7

/* With commas between the thousands. The caller frees it. */
static char *grouped(double value, int decimals)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%.*f", decimals, value);
    for (int at = (int)strcspn(text->str, ".") - 3; at > (value < 0); at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, false);
}

static enum pt_unit unit_of(const struct pt_count_sheet *sheet, uint32_t id)
{
    return pt_profile_metric(sheet->profile, id)->unit;
}

static const char *unit_name(const struct pt_count_sheet *sheet, uint32_t id)
{
    if (sheet->metrics[id].unit)
        return sheet->metrics[id].unit;
    return unit_of(sheet, id) == PT_UNIT_NANOSECONDS ? "ms"
           : unit_of(sheet, id) == PT_UNIT_PERCENT   ? "%"
                                                     : "";
}

/* In the unit of unit_name. The caller frees it. */
static char *value_text(const struct pt_count_sheet *sheet, uint32_t id, double value)
{
    if (isnan(value))
        return g_strdup(NOT_KNOWN);
    if (unit_of(sheet, id) == PT_UNIT_NANOSECONDS)
        return grouped(value / PT_MILLISECOND, 3);
    if (unit_of(sheet, id) == PT_UNIT_PERCENT)
        return grouped(100 * value, 2);
    if (unit_of(sheet, id) == PT_UNIT_COUNT && !sheet->metrics[id].is_scaled)
        return grouped(value, 0);
    return value != 0 && fabs(value) < 0.01 ? g_strdup_printf("%.3g", value) : grouped(value, 3);
}

/* Rounds down, so that only all of the time reads as 100%. */
static double percent_of_time(double share)
{
    return floor(1000 * share + 1e-9) / 10;
}

static void add_total(struct pt_grid *grid, const struct pt_count_sheet *sheet,
                      const GPtrArray *runs, uint32_t id)
{
    const struct pt_count_metric *metric = &sheet->metrics[id];
    struct pt_count_figure figure = pt_count_figure_of(sheet, runs, id);
    g_autofree char *total = value_text(sheet, id, figure.mean);
    bool is_known = !isnan(figure.mean);

    pt_grid_cell(grid, is_known || metric->role != PT_ROLE_EVENT ? total : "not counted");
    pt_grid_cell(grid, is_known ? unit_name(sheet, id) : "");
    if (isnan(figure.deviation) || figure.mean == 0)
        pt_grid_cell(grid, "");
    else
        pt_grid_printf(grid, "+-%.1f%%", 100 * figure.deviation / fabs(figure.mean));
    if (isnan(figure.per_second))
        pt_grid_cell(grid, "");
    else if (unit_of(sheet, id) == PT_UNIT_NANOSECONDS)
        pt_grid_printf(grid, "%.2f CPUs", figure.per_second / PT_SECOND);
    else
        pt_grid_printf(grid, "%s/s", pt_text_count(figure.per_second).text);
    if (isnan(figure.running_share))
        pt_grid_cell(grid, "");
    else
        pt_grid_printf(grid, "%.*f%%", figure.running_share < 1,
                       percent_of_time(figure.running_share));
    pt_grid_printf(grid, "%s%s", pt_profile_metric(sheet->profile, id)->name,
                   metric->user_only ? " (user code only)" : "");
}

static void write_total_table(const struct pt_count_sheet *sheet, const GPtrArray *runs, FILE *out)
{
    g_autoptr(pt_grid) grid = pt_grid_create();
    uint32_t ids[PT_MAX_METRICS], count = pt_count_sheet_order(sheet, ids);

    pt_grid_columns(grid, PT_ALIGN_RIGHT, runs->len > 1 ? "Mean" : "Total");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "");
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Spread", "Rate", "Running");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Metric");
    for (uint32_t i = 0; i < count; i++) {
        if (i && sheet->metrics[ids[i]].role != sheet->metrics[ids[i - 1]].role) {
            pt_grid_cell(grid, "");
            pt_grid_skip(grid, 0);
        }
        add_total(grid, sheet, runs, ids[i]);
    }
    pt_grid_write(grid, out);
}

/* A table with a column for each metric, and a row for each interval or thread. */
struct wide_table {
    const struct pt_count_sheet *sheet;
    int *widths;         /* by metric; 0 for one that is left out */
    const uint64_t *end; /* of the interval, or NULL */
    FILE *out;
};

static char *column_title(const struct pt_count_sheet *sheet, uint32_t id)
{
    const char *unit = unit_name(sheet, id);

    return g_strjoin(" ", pt_profile_metric(sheet->profile, id)->name, *unit ? unit : NULL, NULL);
}

/* Of top-down analysis there is room only for level 1. */
static bool has_column(const struct pt_count_sheet *sheet, uint32_t id)
{
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++)
        if (g_str_equal(pt_profile_metric(sheet->profile, id)->name, pt_topdown_names[share]))
            return true;
    return sheet->metrics[id].role != PT_ROLE_TIME && !pt_topdown_owns(sheet->profile, id);
}

/* Returns whether a column had to grow. */
static bool fit_row(const struct wide_table *table, const struct pt_count_row *row)
{
    uint32_t ids[PT_MAX_METRICS], count = pt_count_sheet_order(table->sheet, ids);
    bool grew = false;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t id = ids[i];
        if (isnan(row->values[id]) || !has_column(table->sheet, id))
            continue;

        g_autofree char *title = column_title(table->sheet, id);
        g_autofree char *text = value_text(table->sheet, id, row->values[id]);
        if ((int)strlen(text) <= table->widths[id])
            continue;
        /* With room for a further digit, so that the titles are seldom repeated. */
        table->widths[id] = (int)MAX(MAX(strlen(title), LEAST_WIDTH), strlen(text) + 2);
        grew = true;
    }
    return grew;
}

/* A NULL @row gives the titles. */
static void write_cells(const struct wide_table *table, const struct pt_count_row *row)
{
    uint32_t ids[PT_MAX_METRICS], count = pt_count_sheet_order(table->sheet, ids);

    if (table->end && row)
        fprintf(table->out, "%*.3f", TIME_WIDTH, (double)*table->end / PT_SECOND);
    else if (table->end)
        fprintf(table->out, "%*s", TIME_WIDTH, "Seconds");
    for (uint32_t i = 0; i < count; i++) {
        if (!table->widths[ids[i]])
            continue;

        g_autofree char *text = row ? value_text(table->sheet, ids[i], row->values[ids[i]])
                                    : column_title(table->sheet, ids[i]);
        fprintf(table->out, "  %*s", table->widths[ids[i]], text);
    }
}

static void write_row(const struct wide_table *table, const struct pt_count_row *row)
{
    double least_share = 1;

    write_cells(table, row);
    if (row->name)
        fprintf(table->out, "  %s", row->name);
    if (row->tid)
        fprintf(table->out, "%s%u", row->name && *row->name ? " " : "", row->tid);
    if (row->is_partial)
        fputs("  (partial)", table->out);
    for (uint32_t id = 0; id < pt_profile_count(table->sheet->profile, PT_TABLE_METRICS); id++)
        if (table->widths[id])
            least_share = fmin(least_share, row->running_shares[id]);
    if (least_share < 1)
        fprintf(table->out, "  (ran %.1f%%)", percent_of_time(least_share));
    fputc('\n', table->out);
}

/* @whole may be NULL, and so may @threads. */
static void write_wide_table(const struct wide_table *table, const struct pt_count_row *whole,
                             const GPtrArray *threads)
{
    bool needs_titles = whole && fit_row(table, whole);

    for (guint i = 0; threads && i < threads->len; i++)
        needs_titles |= fit_row(table, threads->pdata[i]);
    if (needs_titles) {
        write_cells(table, NULL);
        fputs(threads ? "  Thread\n" : "\n", table->out);
    }
    if (whole)
        write_row(table, whole);
    for (guint i = 0; threads && i < threads->len; i++)
        write_row(table, threads->pdata[i]);
}

static void write_interval(struct pt_count_sheet *sheet, const struct pt_count_rows *rows,
                           FILE *out)
{
    write_wide_table(&(struct wide_table){sheet, sheet->widths, &rows->end, out},
                     rows->runs->pdata[0], rows->threads);
    sheet->intervals++;
}

/* Notes that follow one another share a remedy that they have in common. */
static void write_notes(const struct pt_profile *profile, FILE *out)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_NOTES);
    g_autoptr(GString) text = g_string_new(count ? "\n" : "");

    for (uint32_t id = 0; id < count; id++) {
        struct pt_note note = *pt_profile_note(profile, id);

        if (id + 1 < count && g_strcmp0(note.remedy, pt_profile_note(profile, id + 1)->remedy) == 0)
            note.remedy = NULL;
        pt_note_append(text, &note);
    }
    fputs(text->str, out);
}

static void write_totals(struct pt_count_sheet *sheet, const struct pt_count_rows *rows, FILE *out)
{
    const char *command = pt_profile_find_fact(sheet->profile, "command");
    const char *target = pt_profile_find_fact(sheet->profile, "target");
    int widths[PT_MAX_METRICS] = {0};
    struct pt_topdown topdown;

    if (sheet->intervals)
        fputc('\n', out);
    if (*command)
        fprintf(out, "Command  %s\n", command);
    if (*target)
        fprintf(out, "Target   %s\n", target);
    if (rows->runs->len > 1)
        fprintf(out, "Runs     %u\n", rows->runs->len);
    if (rows->threads && rows->threads->len) {
        fputc('\n', out);
        write_wide_table(&(struct wide_table){sheet, widths, NULL, out}, NULL, rows->threads);
    }
    fputc('\n', out);
    write_total_table(sheet, rows->runs, out);
    write_notes(sheet->profile, out);
    if (pt_count_sheet_topdown(sheet, rows->runs, &topdown)) {
        g_autofree char *sentence = pt_topdown_sentence(&topdown);

        fprintf(out, "\n%s\n", sentence);
    }
}

const struct pt_count_format pt_count_format_flat = {"flat", "tables for people", write_interval,
                                                     write_totals};
