/* The parts of the data in the HTML page. Each json_t is a new reference. */
#pragma once

#include <jansson.h>

#include "src/report/listing.h"

/* The call tree, with its rarest stacks folded if it is too large for a page. */
struct pt_html_stacks;

struct pt_html_stacks *pt_html_stacks_create(const struct pt_report *report);
void pt_html_stacks_destroy(struct pt_html_stacks *stacks);
json_t *pt_html_stacks_describe(const struct pt_html_stacks *stacks);
bool pt_html_stacks_are_folded(const struct pt_html_stacks *stacks);

/* The node that @sample counts for. With *total_only, it is no part of that node's self value. */
uint32_t pt_html_stacks_place(const struct pt_html_stacks *stacks, const struct pt_sample *sample,
                              bool *total_only);

/* The samples, summed by node, thread, lock and step of time. */
json_t *pt_html_samples(const struct pt_report *report, const struct pt_html_stacks *stacks);

/* What ran, how far to trust its profile, and its threads. */
json_t *pt_html_run(const struct pt_report *report, const struct pt_listing *listing);

/* The source lines of the costliest functions, by function id. */
json_t *pt_html_source(const struct pt_report *report, const struct pt_listing *listing);

/* The text reports' parts on data, branches, waiting and ranks. */
json_t *pt_html_tables(const struct pt_report *report, const struct pt_listing *listing);

/* Long lists of numbers go seven bits to a byte, the lowest first, and then into base 64. */
static inline void pt_html_pack(GByteArray *bytes, uint64_t number)
{
    guint8 packed[10];
    guint length = 0;

    for (; number >= 0x80; number >>= 7)
        packed[length++] = number | 0x80;
    packed[length++] = number;
    g_byte_array_append(bytes, packed, length);
}

static inline json_t *pt_html_packed(const GByteArray *bytes)
{
    g_autofree char *text = g_base64_encode(bytes->data, bytes->len);

    return json_string_nocheck(text);
}

/* The sum and the number of samples of each metric in turn. */
static inline json_t *pt_html_cells(const struct pt_cell *cells, uint32_t width)
{
    json_t *numbers = json_array();

    for (const struct pt_cell *cell = cells; cell < cells + width; cell++) {
        json_array_append_new(numbers, json_integer(MIN(cell->sum, INT64_MAX)));
        json_array_append_new(numbers, json_integer(MIN(cell->samples, INT64_MAX)));
    }
    return numbers;
}

static inline json_t *pt_html_note(const struct pt_note *note)
{
    return json_pack("{sb ss ss}", "warns", note->level == PT_NOTE_WARNING, "text", note->text,
                     "remedy", note->remedy ?: "");
}
