#include "tui/theme.h"

#include <glib.h>
#include <langinfo.h>

#define DEFAULT (-1)

static const struct look {
    short foreground;
    short background;
    attr_t with_colour;
    attr_t without_colour;
    short rich_background; /* where there are 256 colours; or 0 */
} looks[PT_ROLE_FLAME + PT_FLAME_SHADES] = {
    [PT_ROLE_PLAIN] = {DEFAULT, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [PT_ROLE_FAINT] = {DEFAULT, DEFAULT, A_DIM, A_DIM, 0},
    [PT_ROLE_STRONG] = {DEFAULT, DEFAULT, A_BOLD, A_BOLD, 0},
    [PT_ROLE_LABEL] = {COLOR_CYAN, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [PT_ROLE_GOOD] = {COLOR_GREEN, DEFAULT, A_BOLD, A_NORMAL, 0},
    [PT_ROLE_WARNING] = {COLOR_YELLOW, DEFAULT, A_BOLD, A_BOLD, 0},
    [PT_ROLE_ALARM] = {COLOR_RED, DEFAULT, A_BOLD, A_BOLD, 0},
    [PT_ROLE_HOT] = {COLOR_RED, DEFAULT, A_BOLD, A_BOLD, 0},
    [PT_ROLE_WARM] = {COLOR_YELLOW, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [PT_ROLE_BAR] = {COLOR_GREEN, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [PT_ROLE_TREND] = {COLOR_CYAN, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [PT_ROLE_KERNEL] = {COLOR_MAGENTA, DEFAULT, A_NORMAL, A_NORMAL, 0},
    [PT_ROLE_HEADING] = {COLOR_CYAN, DEFAULT, A_BOLD, A_BOLD, 0},
    [PT_ROLE_TITLES] = {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE, 0},
    [PT_ROLE_SORTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_UNDERLINE | A_BOLD, 0},
    [PT_ROLE_SELECTED] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE, 0},
    [PT_ROLE_MATCH] = {COLOR_WHITE, COLOR_MAGENTA, A_BOLD, A_UNDERLINE | A_BOLD, 0},
    [PT_ROLE_BADGE] = {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_REVERSE, 0},
    [PT_ROLE_BUTTON] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE, 0},
    [PT_ROLE_RANGE] = {COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE, 0},
    [PT_ROLE_FLAME_MARKER] = {COLOR_BLACK, COLOR_WHITE, A_NORMAL, A_NORMAL, 250},
    [PT_ROLE_FLAME_KERNEL] = {COLOR_BLACK, COLOR_MAGENTA, A_NORMAL, A_NORMAL, 182},
    [PT_ROLE_FLAME] = {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_NORMAL, 214},
    [PT_ROLE_FLAME + 1] = {COLOR_BLACK, COLOR_RED, A_NORMAL, A_NORMAL, 209},
    [PT_ROLE_FLAME + 2] = {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_NORMAL, 221},
    [PT_ROLE_FLAME + 3] = {COLOR_BLACK, COLOR_RED, A_NORMAL, A_NORMAL, 208},
};

/* Every character beyond ASCII that the screen draws, and below it its stand-in. */
static const char drawn[] = "▁▂▃▄▅▆▇█▏▎▍▌▋▊▉›‹…▼▲▸▾●│├└─·←→↑↓▚▓░";
static const char plain[] = "_.,-=+*#|||||##><~v^+-*||`-.<>^vx=.";

static bool coloured;
static bool unicode;

void pt_theme_start(void)
{
    const char *no_color = g_getenv("NO_COLOR");

    unicode = g_str_equal(nl_langinfo(CODESET), "UTF-8");
    coloured = !(no_color && *no_color) && has_colors() && start_color() == OK &&
               use_default_colors() == OK;
    for (size_t role = 0; coloured && role < G_N_ELEMENTS(looks); role++) {
        const struct look *look = &looks[role];
        bool rich = COLORS >= 256 && look->rich_background;

        init_pair(role + 1, look->foreground, rich ? look->rich_background : look->background);
    }
}

bool pt_theme_has_colour(void)
{
    return coloured;
}

attr_t pt_theme_attributes(enum pt_role role)
{
    return coloured ? COLOR_PAIR(role + 1) | looks[role].with_colour : looks[role].without_colour;
}

uint32_t pt_theme_glyph(uint32_t character)
{
    if (unicode || character < 0x80)
        return character;

    const char *found = g_utf8_strchr(drawn, -1, character);
    return found ? plain[g_utf8_pointer_to_offset(drawn, found)] : '?';
}
