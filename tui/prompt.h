/* A line that the user types on the bottom row. */
#pragma once

#include "tui/pen.h"

enum pt_prompt_result {
    PT_PROMPT_IGNORED, /* not an editing key */
    PT_PROMPT_EDITED,
    PT_PROMPT_ACCEPTED,
    PT_PROMPT_CANCELLED, /* the text is now empty */
};

enum pt_prompt_result pt_prompt_edit(GString *text, int key);
void pt_prompt_draw(const char *label, const GString *text, const char *hint);
