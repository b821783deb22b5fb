/* Exact counts as one JSON object. Each interval is a line of it, written when it ends. Scripts
 * rely on this format: add members, but never rename one or change its meaning. */
#include <math.h>

#include "src/report/count_sheet.h"
#include "src/report/json.h"
#include "src/report/topdown.h"

#define FORMAT_VERSION 1
#define DUMP_FLAGS JSON_REAL_PRECISION(12)

static json_t *number_or_null(double number, bool is_whole)
{
    if (!isfinite(number))
        return json_null();
    return is_whole && fabs(number) < 0x1p63 ? json_integer(llround(number)) : json_real(number);
}

static json_t *value_of(const struct pt_count_sheet *sheet, uint32_t id, double value)
{
    const struct pt_count_metric *metric = &sheet->metrics[id];

    return number_or_null(value, metric->role != PT_ROLE_DERIVED && !metric->is_scaled);
}

static json_t *describe_metric(const struct pt_count_sheet *sheet, const GPtrArray *runs,
                               uint32_t id)
{
    static const char *const kinds[] = {
        [PT_ROLE_EVENT] = "event", [PT_ROLE_DERIVED] = "derived", [PT_ROLE_TIME] = "time"};
    const struct pt_metric *metric = pt_profile_metric(sheet->profile, id);
    const struct pt_count_metric *more = &sheet->metrics[id];
    struct pt_count_figure figure = pt_count_figure_of(sheet, runs, id);
    bool is_derived = more->role == PT_ROLE_DERIVED;
    json_t *entry = json_pack(
        "{ss so so so so ss ss? so so sb ss?}", "name", metric->name, "unit",
        more->unit ? json_string(more->unit) : pt_json_unit(metric->unit), "samples",
        is_derived ? json_null() : json_integer(0), "total", value_of(sheet, id, figure.mean),
        "counted", value_of(sheet, id, figure.mean), "kind", kinds[more->role], "formula",
        is_derived ? metric->formula : NULL, "per_second", number_or_null(figure.per_second, false),
        "running_share", number_or_null(figure.running_share, false), "user_only", more->user_only,
        "reason", isnan(figure.mean) ? more->reason : NULL);

    if (runs->len < 2)
        return entry;

    json_t *values = json_array();
    for (guint i = 0; i < runs->len; i++)
        json_array_append_new(
            values, value_of(sheet, id, ((const struct pt_count_row *)runs->pdata[i])->values[id]));
    json_object_set_new(entry, "deviation", number_or_null(figure.deviation, false));
    json_object_set_new(entry, "least", value_of(sheet, id, figure.least));
    json_object_set_new(entry, "most", value_of(sheet, id, figure.most));
    json_object_set_new(entry, "values", values);
    return entry;
}

static json_t *describe_thread(const struct pt_count_sheet *sheet, const struct pt_count_row *row)
{
    uint32_t ids[PT_MAX_METRICS], count = pt_count_sheet_order(sheet, ids);
    json_t *total = json_object(), *shares = json_object();

    for (uint32_t i = 0; i < count; i++) {
        const char *name = pt_profile_metric(sheet->profile, ids[i])->name;

        if (sheet->metrics[ids[i]].role != PT_ROLE_TIME)
            json_object_set_new(total, name, value_of(sheet, ids[i], row->values[ids[i]]));
        if (sheet->metrics[ids[i]].role == PT_ROLE_EVENT)
            json_object_set_new(shares, name, number_or_null(row->running_shares[ids[i]], false));
    }
    return json_pack("{sI ss? sI so so sb}", "tid", (json_int_t)row->tid, "name",
                     *row->name ? row->name : NULL, "pid", (json_int_t)row->pid, "total", total,
                     "running_share", shares, "partial", row->is_partial);
}

static void add_rows(json_t *object, const struct pt_count_sheet *sheet,
                     const struct pt_count_rows *rows)
{
    uint32_t ids[PT_MAX_METRICS], count = pt_count_sheet_order(sheet, ids);
    json_t *metrics = json_array(), *threads = json_array();
    struct pt_topdown topdown;

    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(metrics, describe_metric(sheet, rows->runs, ids[i]));
    for (guint i = 0; rows->threads && i < rows->threads->len; i++)
        json_array_append_new(threads, describe_thread(sheet, rows->threads->pdata[i]));
    json_object_set_new(
        object, "duration",
        number_or_null(pt_count_figure_of(sheet, rows->runs, sheet->elapsed).mean, true));
    json_object_set_new(object, "metrics", metrics);
    json_object_set_new(object, "threads", threads);
    if (pt_count_sheet_topdown(sheet, rows->runs, &topdown))
        json_object_set_new(object, "topdown", pt_topdown_describe(&topdown));
}

static void write_interval(struct pt_count_sheet *sheet, const struct pt_count_rows *rows,
                           FILE *out)
{
    json_auto_t *interval = json_pack("{sI}", "end", (json_int_t)rows->end);

    add_rows(interval, sheet, rows);
    fputs(sheet->intervals++ ? "," : "{\"intervals\": [\n ", out);
    json_dumpf(interval, out, DUMP_FLAGS);
    fputc('\n', out);
}

static void write_totals(struct pt_count_sheet *sheet, const struct pt_count_rows *rows, FILE *out)
{
    json_auto_t *root =
        json_pack("{si sI so so}", "version", FORMAT_VERSION, "runs", (json_int_t)rows->runs->len,
                  "facts", pt_json_facts(sheet->profile), "notes", pt_json_notes(sheet->profile));

    add_rows(root, sheet, rows);
    fputs(sheet->intervals ? "]," : "{", out);
    json_dumpf(root, out, DUMP_FLAGS | JSON_INDENT(1) | JSON_EMBED);
    fputs("}\n", out);
}

const struct pt_count_format pt_count_format_json = {"json", "one object for programs",
                                                     write_interval, write_totals};
