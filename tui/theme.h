/* How each kind of text looks. Views name a role, never a colour. */
#pragma once

#include <curses.h>
#include <stdint.h>

enum pt_role {
    PT_ROLE_PLAIN,
    PT_ROLE_FAINT,
    PT_ROLE_STRONG,
    PT_ROLE_LABEL,
    PT_ROLE_GOOD,
    PT_ROLE_WARNING,
    PT_ROLE_ALARM,
    PT_ROLE_HOT,
    PT_ROLE_WARM,
    PT_ROLE_BAR,
    PT_ROLE_TREND,
    PT_ROLE_KERNEL,
    PT_ROLE_HEADING,
    PT_ROLE_TITLES,
    PT_ROLE_SORTED,
    PT_ROLE_SELECTED,
    PT_ROLE_MATCH,
    PT_ROLE_BADGE,
    PT_ROLE_BUTTON,
    PT_ROLE_RANGE,
    PT_ROLE_FLAME_MARKER,
    PT_ROLE_FLAME_KERNEL,
    PT_ROLE_FLAME, /* the first of PT_FLAME_SHADES */
};

#define PT_FLAME_SHADES 4

/* Call once curses has started. Heeds NO_COLOR and the locale. */
void pt_theme_start(void);

bool pt_theme_has_colour(void);
attr_t pt_theme_attributes(enum pt_role role);

/* @character itself, or, outside a UTF-8 locale, the ASCII that stands for it. */
uint32_t pt_theme_glyph(uint32_t character);
