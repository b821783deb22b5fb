/* A page that asks for the user's consent, with one key. */
#include <termios.h>
#include <unistd.h>

#include "tui/console.h"
#include "tui/keys.h"
#include "tui/pen.h"
#include "tui/tui.h"

/* Returns the row after it. */
static int draw_paragraph(int y, enum pt_role role, const char *text)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

    pt_pen_wrap(text ?: "", COLS - 2, lines);
    for (guint i = 0; i < lines->len && y < LINES - 1; i++) {
        struct pt_pen pen = pt_pen_at(y++);

        pt_pen_take(&pen, 1);
        pt_pen_text(&pen, role, lines->pdata[i]);
    }
    return y;
}

static void draw(const struct pt_tui_consent *consent)
{
    struct pt_pen pen = pt_pen_at(LINES - 1);

    erase();

    int y = draw_paragraph(0, PT_ROLE_WARNING, consent->problem->cause);
    y = draw_paragraph(y, PT_ROLE_PLAIN, consent->problem->remedy);
    draw_paragraph(y + 1, PT_ROLE_PLAIN, consent->explanation);
    pt_pen_format(&pen, PT_ROLE_STRONG, "%c ", consent->key);
    pt_pen_text(&pen, PT_ROLE_BUTTON, consent->label);
    pt_pen_text(&pen, PT_ROLE_STRONG, "  q ");
    pt_pen_text(&pen, PT_ROLE_BUTTON, "Quit");
}

static bool declines(struct pt_input input)
{
    enum pt_action action = input.kind == PT_INPUT_KEY ? pt_keys_find(input.code) : PT_ACTION_NONE;

    return input.kind == PT_INPUT_NONE || input.kind == PT_INPUT_END || action == PT_ACTION_QUIT ||
           action == PT_ACTION_BACK;
}

struct pt_error *pt_tui_ask_consent(const struct pt_tui_consent *consent, bool *accepted,
                                    int *ending_signal)
{
    struct pt_error *error = pt_console_open();
    struct pt_input input;

    if (error)
        return error;
    /* What was typed ahead is no consent, and the user may want to copy the remedy. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    pt_console_toggle_mouse();
    do {
        draw(consent);
        input = pt_console_wait(consent->deadline);
        *accepted = input.kind == PT_INPUT_KEY && input.code == consent->key;
    } while (!*accepted && !declines(input));
    pt_console_close();
    *ending_signal = input.kind == PT_INPUT_END ? input.code : 0;
    return NULL;
}
