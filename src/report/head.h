/* The lines around a report's tables: what ran, what was measured, and how far to trust it. */
#pragma once

#include "src/profile/summary.h"

/* Every line of both texts ends in a newline. */
typedef struct pt_head {
    char *opening; /* what ran, and what was found about all of it */
    char *caveats; /* for after the tables: the totals, the quality and the notes */
} pt_head;

/* Leaves out what has no bearing on tables that rank by @metric, unless that is PT_NONE. */
struct pt_head pt_head_of(const struct pt_profile *profile, const struct pt_filter *filter,
                          uint32_t metric);
void pt_head_clear(struct pt_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_head, pt_head_clear)

/* Both texts in full, as one. The caller frees it. */
char *pt_head_text(const struct pt_profile *profile, const struct pt_filter *filter);

/* Adds a note and its remedy, laid out as in the head. */
void pt_note_append(GString *text, const struct pt_note *note);

/* Adds @text beside @label, wrapped as in the head. */
void pt_paragraph_append(GString *head, const char *label, const char *text);
