/* What src/annotate/ keeps behind each struct pt_annotation. Not for use outside this folder. */
#pragma once

#include "src/annotate/annotation.h"

/* An instruction whose line is not yet an index. */
struct pt_site {
    struct pt_annotated_instruction row;
    const char *file;
    uint32_t line;
    uint64_t target; /* the address that it jumps to; or 0 */
    bool physical;   /* the function is not inlined here */
};

struct pt_builder {
    struct pt_annotation annotation;
    struct pt_image image;
    const char *signature;
    const char *user_fact;
    uid_t user;                /* whose word the paths of the sources are */
    char *const *source_paths; /* as the annotator's */
    bool completed;

    GArray *sites;   /* of struct pt_site, by address */
    GArray *lines;   /* of struct pt_annotated_line */
    GArray *notes;   /* of struct pt_note */
    GPtrArray *kept; /* of struct pt_kept_code; NULL unless the function was generated */
    struct pt_branches *branches; /* NULL where the profile has none */
    uint32_t image_id;
    const struct pt_cell *no_cells;
    GPtrArray *cells;
    GStringChunk *strings;
};

/* A printable copy that lasts as long as @builder. Equal texts give one pointer. */
const char *pt_builder_text(struct pt_builder *builder, const char *text);

/* A row's cells: all zero, or the sum of these two. */
struct pt_cell *pt_builder_cells(struct pt_builder *builder);
const struct pt_cell *pt_builder_sum(struct pt_builder *builder, const struct pt_cell *one,
                                     const struct pt_cell *other);

void pt_builder_note(struct pt_builder *builder, enum pt_note_level level, const char *remedy,
                     const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Orders struct pt_annotated_line. */
int pt_line_compare(const void *left, const void *right);

/* Orders struct pt_site, or struct pt_annotated_instruction, by address. */
int pt_site_compare(const void *left, const void *right);

/* Makes the annotation's rows of the sites, lines and notes as they now stand. */
void pt_builder_publish(struct pt_builder *builder);

/* Adds the lines of the sites and those around them, with their text. @built is when the binary
 * was, in seconds since 1970, or 0. */
void pt_builder_read_sources(struct pt_builder *builder, int64_t built);
