/* Variables, fields and mappings, and the cache lines in them. */
#include "src/report/data.h"

#include <inttypes.h>

#include "src/report/figures.h"
#include "src/report/names.h"

#define USUAL_LINES 10 /* that are shown unless the user sets a limit */

struct data_report {
    const struct pt_report *report;
    const struct pt_cell *whole;
    struct pt_data *data;
};

/* The report's metric, and each other one but the agents'. */
static bool has_column(const struct data_report *part, uint32_t metric)
{
    return metric != part->report->options->metric &&
           pt_profile_metric(part->report->profile, metric)->kind != PT_METRIC_AGENT &&
           (part->whole[metric].sum || pt_is_derived(part->report->profile, metric));
}

static struct pt_grid *create_table(const struct data_report *part)
{
    const struct pt_profile *profile = part->report->profile;
    struct pt_grid *grid = pt_grid_create();

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Self%", "Self");
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_METRICS); id++) {
        if (has_column(part, id))
            pt_grid_columns(grid, PT_ALIGN_RIGHT, pt_profile_metric(profile, id)->name);
    }
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Latency");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Served by", "Access");
    return grid;
}

static struct pt_short_text value_of(const struct data_report *part, uint32_t metric,
                                     const struct pt_data_use *use)
{
    const struct pt_profile *profile = part->report->profile;

    return pt_value_text(pt_profile_metric(profile, metric)->unit,
                         pt_metric_value(profile, metric, use->cells));
}

static struct pt_short_text share_of(const struct data_report *part, const struct pt_data_use *use)
{
    uint32_t metric = part->report->options->metric;

    return pt_share_text(use->cells[metric].sum, part->whole[metric].sum);
}

static void start_row(struct pt_grid *grid, const struct data_report *part,
                      const struct pt_data_use *use)
{
    g_autofree char *latency = pt_data_use_latency(use);
    g_autofree char *source = pt_data_use_source(use);

    pt_grid_cell(grid, share_of(part, use).text);
    pt_grid_cell(grid, value_of(part, part->report->options->metric, use).text);
    for (uint32_t id = 0; id < pt_profile_count(part->report->profile, PT_TABLE_METRICS); id++) {
        if (has_column(part, id))
            pt_grid_cell(grid, value_of(part, id, use).text);
    }
    pt_grid_cell(grid, latency);
    pt_grid_cell(grid, source);
    pt_grid_cell(grid, pt_data_use_direction(use));
}

static void add_code(struct pt_grid *grid, const struct data_report *part,
                     const struct pt_data_use *use)
{
    g_autofree char *code = pt_data_use_code(part->report->profile, use);

    pt_grid_cell(grid, pt_profile_count(part->report->profile, PT_TABLE_ACCESSES) ? code : "");
}

static void end_title(const struct data_report *part, uint32_t shown, uint32_t count)
{
    if (shown < count)
        fprintf(part->report->out, ", the first %u of %u", shown, count);
    fputs(":\n", part->report->out);
}

static void add_variable(struct pt_grid *grid, const struct data_report *part,
                         const struct pt_data_row *row)
{
    const char *place = pt_profile_datum(part->report->profile, row->datum)->place;
    uint32_t fields = pt_data_row_is_whole(row) ? 0 : row->fields->len;

    start_row(grid, part, &row->use);
    pt_grid_cell(grid, place);
    pt_grid_cell(grid, row->name);
    add_code(grid, part, fields ? &(struct pt_data_use){0} : &row->use);
    for (uint32_t at = 0; at < pt_rows_shown(fields, part->report->options->limit); at++) {
        const struct pt_data_row *field = row->fields->pdata[at];

        start_row(grid, part, &field->use);
        pt_grid_cell(grid, "");
        pt_grid_printf(grid, "  %s", pt_data_field_label(row, field));
        add_code(grid, part, &field->use);
    }
}

static void write_variables(const struct data_report *part)
{
    const struct pt_data *data = part->data;
    g_autoptr(pt_grid) grid = create_table(part);
    uint32_t count = 0, shown = 0;

    pt_grid_columns(grid, PT_ALIGN_LEFT, "Place", "Data", "Mostly in");
    for (guint at = 0; at < data->rows->len; at++) {
        const struct pt_data_row *row = data->rows->pdata[at];

        count += row->use.samples > 0;
        if (shown < pt_rows_shown(count, part->report->options->limit)) {
            add_variable(grid, part, row);
            shown++;
        }
    }
    fprintf(part->report->out, "\nData that samples hit%s", pt_data_use_basis(&data->use));
    end_title(part, shown, count);
    pt_report_table(part->report, grid);
}

static void write_shared_line(const struct data_report *part, const struct pt_cache_line *line)
{
    const struct pt_report *report = part->report;
    g_autoptr(pt_grid) grid = create_table(part);
    g_autofree char *place = pt_cache_line_place(report->profile, line);
    g_autofree char *fields = pt_cache_line_fields(line);
    uint32_t shown = pt_rows_shown(line->touches->len, report->options->limit);
    struct pt_short_text share = share_of(part, &line->use);

    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Offset", "Size");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Field", "Thread", "Mostly in");
    for (uint32_t at = 0; at < shown; at++) {
        const struct pt_touch *touch = line->touches->pdata[at];
        g_autofree char *thread = pt_thread_label(report->profile, touch->thread);

        start_row(grid, part, &touch->use);
        pt_grid_printf(grid, "%u", touch->offset);
        pt_grid_printf(grid, "%.0u", touch->size);
        pt_grid_cell(grid, touch->name);
        pt_grid_cell(grid, thread);
        add_code(grid, part, &touch->use);
    }
    fprintf(report->out, "\n%s sharing: %s\nThe cache line at %s takes %s%s%s of %s",
            line->sharing == PT_SHARING_FALSE ? "False" : "True", fields, place,
            value_of(part, report->options->metric, &line->use).text, *share.text ? ", or " : "",
            share.text, pt_profile_metric(report->profile, report->options->metric)->name);
    end_title(part, shown, line->touches->len);
    pt_report_table(report, grid);
}

/* Gives their number. */
static uint32_t write_shared_lines(const struct data_report *part)
{
    uint32_t most = part->report->options->limit ?: USUAL_LINES, count = 0;

    for (guint at = 0; at < part->data->lines->len; at++) {
        const struct pt_cache_line *line = part->data->lines->pdata[at];

        if (line->sharing && count++ < most)
            write_shared_line(part, line);
    }
    if (count > most)
        fprintf(part->report->out, "\n%u more cache lines are shared, at less cost.\n",
                count - most);
    return count;
}

static void write_lines(const struct data_report *part)
{
    const GPtrArray *lines = part->data->lines;
    uint32_t shown = MIN(lines->len, part->report->options->limit ?: USUAL_LINES);
    g_autoptr(pt_grid) grid = create_table(part);

    pt_grid_columns(grid, PT_ALIGN_LEFT, "Sharing", "Line");
    pt_grid_pad_fully(grid);
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Fields");
    for (uint32_t at = 0; at < shown; at++) {
        const struct pt_cache_line *line = lines->pdata[at];
        g_autofree char *place = pt_cache_line_place(part->report->profile, line);
        g_autofree char *fields = pt_cache_line_fields(line);

        start_row(grid, part, &line->use);
        pt_grid_cell(grid, pt_sharing_name(line->sharing));
        pt_grid_cell(grid, place);
        pt_grid_cell(grid, fields);
    }
    fputs("\nCache lines with more than one sample", part->report->out);
    end_title(part, shown, lines->len);
    pt_report_table(part->report, grid);
}

static struct pt_data *query(const struct pt_report *report, const struct pt_listing *listing)
{
    return pt_data_create(report->profile, &listing->filter, report->options->metric,
                          report->options->function ? report->chosen : NULL);
}

void pt_data_tables_write(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(pt_data) data = query(report, listing);
    struct data_report part = {report, listing->whole, data};

    if (!data->use.samples)
        return;
    write_variables(&part);
    write_shared_lines(&part);
}

static void write_part(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(pt_data) data = query(report, listing);
    struct data_report part = {report, listing->whole, data};
    /* One thread's samples, or one function's, cannot show that there is none. */
    bool sees_all = pt_filter_takes_thread(&listing->filter, report->profile, PT_NONE) &&
                    !report->options->function;

    if (!data->use.samples) {
        fputs("\nNo sample touched data.\n", report->out);
        return;
    }
    if (!write_shared_lines(&part) && sees_all && data->lines->len)
        fputs("\nNo cache line was seen to be shared with a thread that writes it.\n", report->out);
    write_variables(&part);
    if (data->lines->len)
        write_lines(&part);
}

struct pt_error *pt_write_data(const struct pt_report *report)
{
    g_autoptr(pt_data) all = pt_profile_count(report->profile, PT_TABLE_ACCESSES)
                                 ? NULL
                                 : pt_data_create(report->profile, &PT_FILTER_ALL, 0, NULL);

    if (all && !all->use.samples && pt_profile_log_position(report->profile, PT_LOG_SAMPLES))
        return pt_error_advise(
            pt_error_create("no sample in this profile says which data it touched"),
            "record it with --data");
    pt_text_report_write(report, false, write_part);
    return NULL;
}
