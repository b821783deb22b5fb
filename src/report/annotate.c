/* A function's source lines and instructions, with their figures. */
#include <inttypes.h>
#include <string.h>

#include "src/annotate/annotation.h"
#include "src/report/branches.h"
#include "src/report/figures.h"
#include "src/report/head.h"

/* Rows without samples are shown this far from one that has some. */
#define CONTEXT_ROWS 8

/* Flags the rows near the sampled row @at, of @count. */
static void show_around(bool *shown, uint32_t at, uint32_t count)
{
    for (uint32_t near = at - MIN(at, CONTEXT_ROWS); near < MIN(count, at + CONTEXT_ROWS + 1);
         near++)
        shown[near] = true;
}

static void add_gap(struct pt_grid *grid)
{
    pt_grid_skip(grid, 1);
    pt_grid_cell(grid, "...");
}

static void write_lines(const struct pt_report *report, const struct pt_annotation *annotation,
                        const struct pt_cell *whole)
{
    g_autoptr(pt_grid) grid = pt_figures_create(report);
    g_autofree bool *shown = g_new0(bool, annotation->line_count + 1);
    const struct pt_annotated_line *previous = NULL;

    for (uint32_t at = 0; at < annotation->line_count; at++)
        if (annotation->lines[at].sampled)
            show_around(shown, at, annotation->line_count);
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Line");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Source");
    for (uint32_t at = 0; at < annotation->line_count; at++) {
        const struct pt_annotated_line *line = &annotation->lines[at];

        if (!shown[at])
            continue;
        if (!previous || strcmp(previous->file, line->file) != 0) {
            pt_grid_skip(grid, 1);
            pt_grid_printf(grid, "-- %s", *line->file ? line->file : "no line is known");
        } else if (line->after_gap || previous != line - 1) {
            add_gap(grid);
        }
        pt_figures_add(grid, report, line->sampled ? line->self : NULL,
                       line->sampled ? line->total : NULL, whole);
        pt_grid_printf(grid, "%.0u", line->number);
        pt_grid_cell(grid, line->text ? line->text : "");
        previous = line;
    }
    if (!previous)
        return;
    fputc('\n', report->out);
    pt_grid_write(grid, report->out);
}

static void add_instruction(struct pt_grid *grid, const struct pt_annotation *annotation,
                            const struct pt_annotated_instruction *instruction)
{
    uint32_t line = instruction->line == PT_NONE ? 0 : annotation->lines[instruction->line].number;

    pt_grid_printf(grid, "%.0" PRIu64, instruction->branch.runs);
    pt_branch_cells_add(grid, &instruction->branch);
    pt_grid_printf(grid, "%.0u", line);
    pt_grid_printf(grid, "%" PRIx64, instruction->address);
    pt_grid_printf(grid, "%s%s%s", instruction->text ?: "", instruction->inlined ? "  ; in " : "",
                   instruction->inlined ?: "");
}

static void write_instructions(const struct pt_report *report,
                               const struct pt_annotation *annotation, const struct pt_cell *whole)
{
    g_autoptr(pt_grid) grid = pt_figures_create(report);
    g_autofree bool *shown = g_new0(bool, annotation->instruction_count + 1);
    const struct pt_annotated_instruction *previous = NULL;

    for (uint32_t at = 0; at < annotation->instruction_count; at++)
        if (annotation->instructions[at].sampled || annotation->instructions[at].branch.taken)
            show_around(shown, at, annotation->instruction_count);
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Runs");
    pt_branch_columns_add(grid);
    pt_grid_columns(grid, PT_ALIGN_RIGHT, "Line", "Address");
    pt_grid_columns(grid, PT_ALIGN_LEFT, "Instruction");
    for (uint32_t at = 0; at < annotation->instruction_count; at++) {
        const struct pt_annotated_instruction *instruction = &annotation->instructions[at];

        if (!shown[at])
            continue;
        if (previous && (instruction->after_gap || previous != instruction - 1))
            add_gap(grid);
        pt_figures_add(grid, report, instruction->sampled ? instruction->self : NULL,
                       instruction->sampled ? instruction->total : NULL, whole);
        add_instruction(grid, annotation, instruction);
        previous = instruction;
    }
    if (!previous)
        return;
    fputc('\n', report->out);
    pt_grid_write(grid, report->out);
}

static void write_function(const struct pt_report *report, const struct pt_listing *listing,
                           const struct pt_row *row, struct pt_annotator *annotator)
{
    g_autoptr(pt_annotation) annotation =
        pt_annotation_create(report->profile, &listing->filter, row->id);
    g_autoptr(pt_grid) summary = pt_function_table_create(report);
    g_autoptr(GString) notes = g_string_new(NULL);

    pt_annotator_complete(annotator, annotation);
    pt_function_table_add(summary, report, listing, row, "");
    for (uint32_t at = 0; at < annotation->note_count; at++)
        pt_note_append(notes, &annotation->notes[at]);
    fprintf(report->out, "\nAnnotated by %s, with shares of all that is reported:\n",
            pt_profile_metric(report->profile, report->options->metric)->name);
    pt_grid_write(summary, report->out);
    fputs(notes->str, report->out);
    write_lines(report, annotation, listing->whole);
    write_instructions(report, annotation, listing->whole);
}

/* Each function of the chosen name; or else the hottest that is code, and no marker. */
static void write_part(const struct pt_report *report, const struct pt_listing *listing)
{
    g_autoptr(pt_annotator) annotator = pt_annotator_create();
    pt_annotator_map_sources(annotator, report->options->source_paths);
    uint32_t wanted = report->options->function ? UINT32_MAX : MAX(report->options->limit, 1);
    uint32_t written = 0;

    for (uint32_t at = 0; at < listing->functions.count && written < wanted; at++) {
        const struct pt_row *row = &listing->functions.rows[at];

        if (pt_profile_function(report->profile, row->id)->image != PT_IMAGE_MARKERS) {
            write_function(report, listing, row, annotator);
            written++;
        }
    }
    if (!written)
        fputs("\nThese samples are in no function that has code.\n", report->out);
}

struct pt_error *pt_write_annotate(const struct pt_report *report)
{
    pt_text_report_write(report, false, write_part);
    return NULL;
}
