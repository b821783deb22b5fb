/* A row of short items, of which the least important are left out until the rest fit. */
#pragma once

#include "tui/keys.h"
#include "tui/pen.h"

#define PT_MAX_BAR_ITEMS 24

/* Drawn as label, value and suffix, with nothing between. */
struct pt_item {
    const char *label; /* borrowed, like the suffix; may be NULL */
    char value[128];
    const char *suffix;
    enum pt_role label_role; /* of the suffix too */
    enum pt_role role;
    int optional; /* the highest number goes first, and 0 never */
    enum pt_action action;
    struct pt_pen place; /* once drawn; empty if it was left out */
};

struct pt_item_bar {
    struct pt_item items[PT_MAX_BAR_ITEMS];
    int count;
};

struct pt_item *pt_item_bar_add(struct pt_item_bar *bar, int optional, const char *label,
                                enum pt_role role, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Adds a key and what it does, for the function bar. */
void pt_item_bar_add_button(struct pt_item_bar *bar, int optional, struct pt_button button);

/* Puts up to @gap cells between items. */
void pt_item_bar_draw(struct pt_item_bar *bar, struct pt_pen *pen, int gap);
