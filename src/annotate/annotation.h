/*
 * One function's source lines and instructions, with every metric beside each. It is made in two
 * steps, so that no file is read under the profile's lock:
 *
 *     annotation = pt_annotation_create(profile, filter, function);    with the lock; no I/O
 *     pt_annotator_complete(annotator, annotation);                    without it; reads files
 *
 * An annotation is a snapshot. It owns its strings, which are all printable.
 */
#pragma once

#include "src/profile/branches.h"

struct pt_annotated_line {
    const char *file; /* "" and number 0 gather the samples whose line is unknown */
    uint32_t number;
    const char *text; /* with tabs expanded; NULL when the source is not at hand */
    bool after_gap;   /* it does not follow on from the row above */
    bool sampled;     /* some cell is not zero */

    /* Never NULL. Self is what ended in the function itself, and total adds its callees, inlined
     * or not. Pass them to pt_metric_value. */
    const struct pt_cell *self;
    const struct pt_cell *total;
};

struct pt_annotated_instruction {
    uint64_t address;    /* the module's own */
    const char *text;    /* "call   memcpy"; NULL when the code is not at hand */
    const char *inlined; /* the function inlined into this one that it belongs to; or NULL */
    uint32_t line;       /* an index into lines, or PT_NONE */
    uint32_t target;     /* the index of the instruction that it jumps to, or PT_NONE */
    bool after_gap;      /* this and the rest as for a line */
    bool sampled;
    const struct pt_cell *self;
    const struct pt_cell *total;
    struct pt_branch_counts branch; /* all zero without branch records */
};

struct pt_annotation {
    uint32_t function;
    const char *name;
    const char *module;
    uint32_t width;             /* cells per row: the number of metrics when it was made */
    const struct pt_cell *self; /* of the whole function */
    const struct pt_cell *total;
    struct pt_branch_counts branches; /* the sum of its instructions', without runs and exits */

    struct pt_annotated_line *lines; /* by file, then by number */
    uint32_t line_count;
    struct pt_annotated_instruction *instructions; /* by address */
    uint32_t instruction_count;
    struct pt_note *notes; /* skid, and why source or code is missing or in doubt */
    uint32_t note_count;
};

typedef struct pt_annotation pt_annotation;

/* Lists only the lines and addresses with samples or branches, without their text. Never NULL. */
struct pt_annotation *pt_annotation_create(const struct pt_profile *profile,
                                           const struct pt_filter *filter, uint32_t function);
void pt_annotation_destroy(struct pt_annotation *annotation); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_annotation, pt_annotation_destroy)

/* Keeps binaries open and their code decoded, so that refreshing an annotation is cheap. Calls on
 * one annotator come from one thread. */
struct pt_annotator;

typedef struct pt_annotator pt_annotator;

struct pt_annotator *pt_annotator_create(void);
void pt_annotator_destroy(struct pt_annotator *annotator); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_annotator, pt_annotator_destroy)

/* Has sources read from elsewhere. Each of @paths, up to a NULL, is OLD=NEW: a file whose path
 * starts with the folder OLD is looked for under NEW. They are borrowed, and may be NULL. */
void pt_annotator_map_sources(struct pt_annotator *annotator, char *const *paths);

/* Replaces the rows with the function's whole source and code, as far as they are at hand. The
 * annotation does not depend on the annotator afterwards. */
void pt_annotator_complete(struct pt_annotator *annotator, struct pt_annotation *annotation);
