/* The source lines in the page: those of the functions that cost most, around their samples. */
#include <math.h>

#include "src/annotate/annotation.h"
#include "src/report/html.h"
#include "src/report/names.h"

#define MOST_FUNCTIONS 60
#define FEWEST_FUNCTIONS 4
#define MOST_CONTEXTS_READ 25000000 /* each function takes a pass over all of them */
#define LEAST_SHARE 0.001
#define WEIGHT_OF_TOTAL 0.05 /* beside that of self */
#define LINES_AROUND 3
#define LONGEST_LINE 300 /* characters */

struct source_candidate {
    uint32_t function;
    double weight;
};

static int compare_weights(const void *left, const void *right)
{
    const struct source_candidate *a = left, *b = right;

    return (a->weight < b->weight) - (a->weight > b->weight);
}

static double weight_of(const struct pt_listing *listing, const struct pt_row *row)
{
    double weight = 0;

    for (uint32_t id = 0; id < listing->functions.width; id++)
        weight = fmax(weight,
                      ((double)row->self[id].sum + WEIGHT_OF_TOTAL * (double)row->total[id].sum) /
                          (double)MAX(listing->whole[id].sum, 1));
    return weight;
}

static GArray *rank_candidates(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autofree const char **files = pt_function_files(report->profile);
    GArray *candidates = g_array_new(false, false, sizeof(struct source_candidate));

    for (uint32_t at = 0; at < listing->functions.count; at++) {
        const struct pt_row *row = &listing->functions.rows[at];
        bool is_asked_for = report->options->function && report->chosen[row->id];
        struct source_candidate candidate = {row->id,
                                             is_asked_for ? INFINITY : weight_of(listing, row)};

        if (files[row->id] && candidate.weight >= LEAST_SHARE)
            g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, compare_weights);
    return candidates;
}

static bool is_near_samples(const struct pt_annotation *annotation, uint32_t line)
{
    uint32_t end = MIN(annotation->line_count, line + LINES_AROUND + 1);

    for (uint32_t near = line - MIN(line, LINES_AROUND); near < end; near++)
        if (annotation->lines[near].sampled)
            return true;
    return false;
}

static json_t *describe_line(const struct pt_annotated_line *line, uint32_t width, bool starts_file)
{
    const char *whole = line->text ?: "";
    g_autofree char *text = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), LONGEST_LINE));

    return json_pack("{ss* sI ss+ so* so*}", "file", starts_file ? line->file : NULL, "number",
                     (json_int_t)line->number, "text", text, whole[strlen(text)] ? "\u2026" : "",
                     "self", line->sampled ? pt_html_cells(line->self, width) : NULL, "total",
                     line->sampled ? pt_html_cells(line->total, width) : NULL);
}

static json_t *describe_annotation(const struct pt_annotation *annotation)
{
    json_t *lines = json_array(), *notes = json_array();
    const char *file = NULL;

    for (uint32_t at = 0; at < annotation->line_count; at++) {
        const struct pt_annotated_line *line = &annotation->lines[at];

        if (!is_near_samples(annotation, at))
            continue;
        json_array_append_new(
            lines, describe_line(line, annotation->width, g_strcmp0(file, line->file) != 0));
        file = line->file;
    }
    for (uint32_t at = 0; at < annotation->note_count; at++)
        json_array_append_new(notes, pt_html_note(&annotation->notes[at]));
    return json_pack("{so so}", "lines", lines, "notes", notes);
}

json_t *pt_html_source(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(GArray) candidates = rank_candidates(report, listing);
    g_autoptr(pt_annotator) annotator = pt_annotator_create();
    pt_annotator_map_sources(annotator, report->options->source_paths);
    uint32_t affordable = MOST_CONTEXTS_READ / pt_profile_count(report->profile, PT_TABLE_CONTEXTS);
    uint32_t count = MIN(candidates->len, CLAMP(affordable, FEWEST_FUNCTIONS, MOST_FUNCTIONS));
    json_t *functions = json_object();

    for (uint32_t at = 0; at < count; at++) {
        uint32_t function = g_array_index(candidates, struct source_candidate, at).function;
        g_autoptr(pt_annotation) annotation =
            pt_annotation_create(report->profile, &listing->filter, function);
        g_autofree char *key = g_strdup_printf("%u", function);

        if (!report->options->no_source)
            pt_annotator_complete(annotator, annotation);
        json_object_set_new(functions, key, describe_annotation(annotation));
    }
    return functions;
}
