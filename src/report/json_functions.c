/* The JSON report's functions. There can be millions of calls between them, so those are spelt
 * directly and one function at a time: as jansson's objects they would take minutes. */
#include <math.h>

#include "src/profile/derived.h"
#include "src/profile/topdown.h"
#include "src/report/edges.h"
#include "src/report/json.h"
#include "src/report/names.h"

struct function_writer {
    const struct pt_report *report;
    GString *line;
    uint32_t metrics;
    GString *keys[PT_MAX_METRICS]; /* each with what stands between it and the values around it */
    bool is_derived[PT_MAX_METRICS];
    uint32_t elapsed; /* 0 unless calls were counted */
    uint32_t calls;
};

static inline void append_bytes(GString *line, const char *bytes, size_t size)
{
    if (line->len + size >= line->allocated_len) {
        g_string_append_len(line, bytes, (gssize)size);
        return;
    }
    memcpy(line->str + line->len, bytes, size);
    line->len += size;
    line->str[line->len] = '\0';
}

static inline void append_text(GString *line, const char *text)
{
    append_bytes(line, text, strlen(text));
}

static void append_number(GString *line, uint64_t number)
{
    char digits[20], *first = digits + sizeof(digits);

    number = MIN(number, INT64_MAX);
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    append_bytes(line, first, digits + sizeof(digits) - first);
}

static void append_real(GString *line, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    if (!isfinite(number)) {
        append_text(line, "null");
        return;
    }
    append_text(line, g_ascii_formatd(text, sizeof(text), "%.9g", number));
    if (!strpbrk(text, ".e"))
        append_text(line, ".0");
}

static void append_values(const struct function_writer *writer, const struct pt_cell *cells)
{
    for (uint32_t id = 0; id < writer->metrics; id++) {
        append_bytes(writer->line, writer->keys[id]->str, writer->keys[id]->len);
        if (writer->is_derived[id])
            append_real(writer->line, pt_metric_value(writer->report->profile, id, cells));
        else
            append_number(writer->line, cells[id].sum);
    }
}

static void append_figures(const struct function_writer *writer, const struct pt_row *row)
{
    GString *line = writer->line;

    append_text(line, ", \"self\": {");
    append_values(writer, row->self);
    append_text(line, "}, \"total\": {");
    append_values(writer, row->total);
    append_text(line, "}");
    if (!writer->elapsed)
        return;

    uint64_t total = row->total[writer->elapsed].sum, self = row->self[writer->elapsed].sum;
    append_text(line, ", \"calls\": ");
    append_number(line, row->self[writer->calls].sum);
    append_text(line, ", \"total_time\": ");
    append_number(line, total);
    append_text(line, ", \"self_time\": ");
    append_number(line, self);
    append_text(line, ", \"children_time\": ");
    append_number(line, total - MIN(self, total));
}

static void append_member(GString *line, const char *key, const char *text, bool may_be_null)
{
    g_autofree char *quoted = *text || !may_be_null ? pt_json_quote(text) : g_strdup("null");

    g_string_append_printf(line, ", \"%s\": %s", key, quoted);
}

static void append_coverage(const struct function_writer *writer, const struct pt_row *row)
{
    const struct pt_profile *profile = writer->report->profile;
    uint32_t retiring = pt_topdown_find(profile, PT_MAX_METRICS);
    double total = retiring == PT_NONE ? NAN : pt_metric_coverage(profile, retiring, row->total);

    if (isnan(total))
        return;
    append_text(writer->line, ", \"topdown_coverage\": {\"self\": ");
    append_real(writer->line, pt_metric_coverage(profile, retiring, row->self));
    append_text(writer->line, ", \"total\": ");
    append_real(writer->line, total);
    append_text(writer->line, "}");
}

static void append_edges(const struct function_writer *writer, struct pt_rows *edges)
{
    pt_rows_sort(edges, writer->report->profile, writer->report->options->metric, true);
    for (uint32_t at = 0; at < edges->count; at++) {
        if (at)
            append_text(writer->line, ", ");
        append_text(writer->line, "{\"id\": ");
        append_number(writer->line, edges->rows[at].id);
        append_figures(writer, &edges->rows[at]);
        append_text(writer->line, "}");
    }
}

static void keep_chosen(struct pt_rows *edges, const bool *chosen)
{
    uint32_t kept = 0;

    for (uint32_t at = 0; at < edges->count; at++)
        if (chosen[edges->rows[at].id])
            edges->rows[kept++] = edges->rows[at];
    edges->count = kept;
}

/* False for one that is left out. A narrowed report keeps the neighbours of the chosen functions,
 * so that no id dangles. */
static bool spell_function(const struct function_writer *writer, struct pt_edges *edges,
                           const struct pt_row *row)
{
    const struct pt_report *report = writer->report;
    struct pt_rows *callers = pt_edges_of(edges, row->id, PT_CALLERS);
    struct pt_rows *callees = pt_edges_of(edges, row->id, PT_CALLEES);
    GString *line = writer->line;

    if (!report->chosen[row->id]) {
        keep_chosen(callers, report->chosen);
        keep_chosen(callees, report->chosen);
        if (!callers->count && !callees->count)
            return false;
    }
    g_string_printf(line, "\n  {\"id\": %u", row->id);
    append_member(line, "name", pt_frame_name(report->profile, row->id), false);
    append_member(line, "label", report->labels[row->id], false);
    append_member(line, "module", pt_module_name(report->profile, row->id), true);
    append_member(line, "signature", pt_profile_function(report->profile, row->id)->signature,
                  true);
    append_figures(writer, row);
    append_coverage(writer, row);
    append_text(line, ", \"callers\": [");
    append_edges(writer, callers);
    append_text(line, "], \"callees\": [");
    append_edges(writer, callees);
    append_text(line, "]}");
    return true;
}

void pt_json_stream_functions(const struct pt_report *report, const struct pt_listing *listing)
{
    const struct pt_profile *profile = report->profile;
    g_autoptr(pt_edges) edges = pt_edges_create(listing->tree);
    g_autoptr(GString) line = g_string_new(NULL);
    struct function_writer writer = {report, line, pt_profile_count(profile, PT_TABLE_METRICS),
                                     .elapsed = pt_profile_leading_metric(profile),
                                     .calls = pt_profile_find_metric(profile, PT_CALLS_METRIC)};
    const char *separator = "";

    for (uint32_t id = 0; id < writer.metrics; id++) {
        g_autofree char *name = pt_json_quote(pt_profile_metric(profile, id)->name);

        writer.keys[id] = g_string_new(NULL);
        g_string_printf(writer.keys[id], "%s%s: ", id ? ", " : "", name);
        writer.is_derived[id] = pt_is_derived(profile, id);
    }
    fputs(",\"functions\": [", report->out);
    for (uint32_t at = 0; at < listing->functions.count && !ferror(report->out); at++) {
        if (!spell_function(&writer, edges, &listing->functions.rows[at]))
            continue;
        fputs(separator, report->out);
        fwrite(line->str, 1, line->len, report->out);
        separator = ",";
    }
    fputs("\n ]", report->out);
    for (uint32_t id = 0; id < writer.metrics; id++)
        g_string_free(writer.keys[id], true);
}
