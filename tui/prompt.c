#include "tui/prompt.h"

#include "tui/console.h"

#define LONGEST_TEXT 4096

enum pt_prompt_result pt_prompt_edit(GString *text, int key)
{
    if (key == '\n')
        return PT_PROMPT_ACCEPTED;
    if (key == PT_KEY_ESCAPE || key == PT_KEY_CONTROL('U')) {
        g_string_truncate(text, 0);
        return key == PT_KEY_ESCAPE ? PT_PROMPT_CANCELLED : PT_PROMPT_EDITED;
    }
    if (key == KEY_BACKSPACE) {
        const char *last = g_utf8_find_prev_char(text->str, text->str + text->len);

        g_string_truncate(text, last ? last - text->str : 0);
        return PT_PROMPT_EDITED;
    }
    if (key < ' ' || key > UCHAR_MAX)
        return PT_PROMPT_IGNORED;
    if (text->len < LONGEST_TEXT)
        g_string_append_c(text, key);
    return PT_PROMPT_EDITED;
}

void pt_prompt_draw(const char *label, const GString *text, const char *hint)
{
    struct pt_pen pen = pt_pen_at(LINES - 1);

    pt_pen_format(&pen, PT_ROLE_HEADING, "%s: ", label);
    pen.end--;
    pt_pen_tail(&pen, PT_ROLE_STRONG, text->str);
    pen.end++;
    pt_pen_clip(&pen, PT_ROLE_SELECTED, " ");
    if (pt_pen_measure(hint) < pt_pen_room(&pen))
        pt_pen_right(&pen, PT_ROLE_FAINT, hint);
}
