/* Drawing into curses' memory. Any bytes may be passed: what is no printable UTF-8 becomes '?'. */
#pragma once

#include <glib.h>

#include "tui/theme.h"

/* Writes along one row, from x up to but not including end, and drops what does not fit. */
struct pt_pen {
    int y;
    int x;
    int end;
    bool selected; /* draws everything as the selection, whatever the role */
};

/* A pen for the whole of row @y, which may be off the screen. */
struct pt_pen pt_pen_at(int y);

static inline int pt_pen_room(const struct pt_pen *pen)
{
    return MAX(0, pen->end - pen->x);
}

static inline bool pt_pen_covers(const struct pt_pen *pen, int x, int y)
{
    return y == pen->y && x >= pen->x && x < pen->end;
}

/* Hands the next @width columns to a new pen, and moves past them. */
struct pt_pen pt_pen_take(struct pt_pen *pen, int width);

int pt_pen_measure(const char *text);

/* Text that does not fit ends in an ellipsis. */
void pt_pen_text(struct pt_pen *pen, enum pt_role role, const char *text);
void pt_pen_format(struct pt_pen *pen, enum pt_role role, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void pt_pen_right(struct pt_pen *pen, enum pt_role role, const char *text);

/* As much of @text as fits, with no ellipsis. */
void pt_pen_clip(struct pt_pen *pen, enum pt_role role, const char *text);

/* The end of @text, after an ellipsis if the start does not fit. */
void pt_pen_tail(struct pt_pen *pen, enum pt_role role, const char *text);

/* A function's name. To fit, it loses its template arguments, then its outer scopes. */
void pt_pen_name(struct pt_pen *pen, enum pt_role role, const char *name);

/* A name that ends in a number, such as a thread's. To fit, it keeps the number. */
void pt_pen_numbered(struct pt_pen *pen, enum pt_role role, const char *name);

/* Repeats @glyph up to the end. */
void pt_pen_fill(struct pt_pen *pen, enum pt_role role, const char *glyph);

/* Fills @fraction of the pen's room. */
void pt_pen_bar(struct pt_pen *pen, enum pt_role role, double fraction);

/* One cell of a chart: blank for 0 or NAN, and full for 1. */
void pt_pen_level(struct pt_pen *pen, enum pt_role role, double fraction);

/* A cell per value, scaled to the largest. */
void pt_pen_chart(struct pt_pen *pen, enum pt_role role, const double *values, int count);

/* Breaks @text, at spaces where it can, and appends to @lines strings of at most @width cells. */
void pt_pen_wrap(const char *text, int width, GPtrArray *lines);
