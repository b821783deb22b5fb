/* The latest output of a launched command. It follows the end until the user scrolls up. */
#include "tui/views/views.h"

#define TAB_WIDTH 8

/* Colours and cursor movements are dropped; any other control character shows as '?'. */
static char *harmless(const char *line)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (const char *at = line; *at; at++) {
        if (at[0] == '\033' && at[1] == '[') {
            at += 2 + strspn(at + 2, "0123456789;:?");
            if (!*at)
                break;
        } else if (*at == '\t') {
            g_string_append_printf(text, "%*s", TAB_WIDTH - (int)text->len % TAB_WIDTH, "");
        } else if (*at != '\r') {
            g_string_append_c(text, *at);
        } else if (at[1]) {
            g_string_truncate(text, 0); /* a progress line that rewrites itself */
        }
    }
    return pt_text_printable(text->str);
}

static void build(struct pt_page *page)
{
    struct pt_screen *screen = page->screen;
    const bool *scrolled_up = page->state;

    if (!screen->controls.command_output)
        return;
    pt_profile_unlock(screen->profile);
    g_autofree char *output = screen->controls.command_output(screen->controls.user);
    pt_profile_lock(screen->profile);

    g_auto(GStrv) lines = g_strsplit(output ? output : "", "\n", 0);
    for (char **line = lines; *line && (**line || line[1]); line++) {
        g_autofree char *text = harmless(*line);

        pt_document_add(page, PT_ROLE_PLAIN, 0, text);
    }
    if (!*scrolled_up)
        page->top = pt_page_count(page);
}

static void draw(struct pt_page *page, struct pt_area area)
{
    bool *scrolled_up = page->state;

    pt_document_draw(page, area);
    *scrolled_up = page->top + area.bottom - area.top < pt_page_count(page);
}

const struct pt_view pt_view_output = {
    .name = "Output",
    .empty = "No output so far. Only that of a launched command shows here.",
    .document = true,
    .build = build,
    .draw = draw,
    .state_size = sizeof(bool),
};
