/* Adds texts, cells and notes to a builder, and publishes it as an annotation. */
#include "src/annotate/builder.h"

#include "src/base/text.h"

const char *pt_builder_text(struct pt_builder *builder, const char *text)
{
    g_autofree char *printable = pt_text_printable(text);

    return g_string_chunk_insert_const(builder->strings, printable);
}

struct pt_cell *pt_builder_cells(struct pt_builder *builder)
{
    struct pt_cell *cells = g_new0(struct pt_cell, MAX(builder->annotation.width, 1));

    g_ptr_array_add(builder->cells, cells);
    return cells;
}

const struct pt_cell *pt_builder_sum(struct pt_builder *builder, const struct pt_cell *one,
                                     const struct pt_cell *other)
{
    struct pt_cell *sum = pt_builder_cells(builder);

    pt_cells_add(sum, one, builder->annotation.width);
    pt_cells_add(sum, other, builder->annotation.width);
    return sum;
}

void pt_builder_note(struct pt_builder *builder, enum pt_note_level level, const char *remedy,
                     const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct pt_note note = {level, pt_builder_text(builder, text), remedy};
    g_array_append_val(builder->notes, note);
}

int pt_line_compare(const void *left, const void *right)
{
    const struct pt_annotated_line *a = left;
    const struct pt_annotated_line *b = right;

    if (a->file != b->file)
        return strcmp(a->file, b->file);
    return (a->number > b->number) - (a->number < b->number);
}

int pt_site_compare(const void *left, const void *right)
{
    const struct pt_annotated_instruction *a = left;
    const struct pt_annotated_instruction *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

static uint32_t index_in(GArray *array, const void *key, GCompareFunc compare)
{
    guint index;

    return g_array_binary_search(array, key, compare, &index) ? index : PT_NONE;
}

void pt_builder_publish(struct pt_builder *builder)
{
    struct pt_annotation *annotation = &builder->annotation;

    annotation->notes = (struct pt_note *)builder->notes->data;
    annotation->note_count = builder->notes->len;
    annotation->lines = (struct pt_annotated_line *)builder->lines->data;
    annotation->line_count = builder->lines->len;
    for (uint32_t index = 0; index < annotation->line_count; index++) {
        struct pt_annotated_line *line = &annotation->lines[index];

        line->sampled = !pt_cells_empty(line->total, annotation->width);
        line->after_gap =
            index && (line[-1].file != line->file || line[-1].number + 1 != line->number);
    }

    annotation->instruction_count = builder->sites->len;
    annotation->instructions =
        g_renew(struct pt_annotated_instruction, annotation->instructions, builder->sites->len);
    for (uint32_t index = 0; index < annotation->instruction_count; index++) {
        const struct pt_site *site = &g_array_index(builder->sites, struct pt_site, index);
        struct pt_annotated_instruction *row = &annotation->instructions[index];
        struct pt_annotated_line line = {.file = site->file, .number = site->line};
        struct pt_site target = {.row.address = site->target};

        *row = site->row;
        if (builder->branches)
            row->branch = pt_branches_at(builder->branches, builder->image_id, row->address);
        row->sampled = !pt_cells_empty(row->total, annotation->width);
        row->line = site->line ? index_in(builder->lines, &line, pt_line_compare) : PT_NONE;
        row->target = site->target ? index_in(builder->sites, &target, pt_site_compare) : PT_NONE;
    }
}
