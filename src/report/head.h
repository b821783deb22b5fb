/* The lines that open a report: what ran, what was measured, and how far to trust it. */
#pragma once

#include "src/profile/summary.h"

/* The caller frees the text, whose every line ends in a newline. */
char *pt_head_text(const struct pt_profile *profile, const struct pt_filter *filter);

/* Adds a note and its remedy, laid out as in the head. */
void pt_note_append(GString *text, const struct pt_note *note);

/* Adds @text beside @label, wrapped as in the head. */
void pt_paragraph_append(GString *head, const char *label, const char *text);
