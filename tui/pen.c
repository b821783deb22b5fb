#include "tui/pen.h"

#include <math.h>
#include <wchar.h>

#define ELLIPSIS "…"

struct glyph {
    wchar_t character;
    int width;
};

static struct glyph next_glyph(const char **text)
{
    gunichar character = g_utf8_get_char_validated(*text, -1);
    bool valid = g_unichar_validate(character);

    *text = valid ? g_utf8_next_char(*text) : *text + 1;

    wchar_t shown = valid ? pt_theme_glyph(character) : '?';
    int width = wcwidth(shown);
    return width < 0 ? (struct glyph){'?', 1} : (struct glyph){shown, width};
}

struct pt_pen pt_pen_at(int y)
{
    return (struct pt_pen){.y = y, .end = y >= 0 && y < LINES ? COLS : 0};
}

struct pt_pen pt_pen_take(struct pt_pen *pen, int width)
{
    struct pt_pen part = *pen;

    pen->x += CLAMP(width, 0, pt_pen_room(pen));
    part.end = pen->x;
    return part;
}

int pt_pen_measure(const char *text)
{
    int width = 0;

    while (*text)
        width += next_glyph(&text).width;
    return width;
}

void pt_pen_clip(struct pt_pen *pen, enum pt_role role, const char *text)
{
    if (!pt_pen_room(pen))
        return;
    attrset(pt_theme_attributes(pen->selected ? PT_ROLE_SELECTED : role));
    move(pen->y, pen->x);
    while (*text) {
        struct glyph glyph = next_glyph(&text);

        if (glyph.width > pt_pen_room(pen))
            break;
        addnwstr(&glyph.character, 1);
        pen->x += glyph.width;
    }
}

void pt_pen_text(struct pt_pen *pen, enum pt_role role, const char *text)
{
    if (pt_pen_measure(text) > pt_pen_room(pen)) {
        pen->end--;
        pt_pen_clip(pen, role, text);
        pen->end++;
        text = ELLIPSIS;
    }
    pt_pen_clip(pen, role, text);
}

void pt_pen_format(struct pt_pen *pen, enum pt_role role, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pt_pen_text(pen, role, text);
}

void pt_pen_right(struct pt_pen *pen, enum pt_role role, const char *text)
{
    pt_pen_take(pen, pt_pen_room(pen) - pt_pen_measure(text));
    pt_pen_text(pen, role, text);
}

void pt_pen_tail(struct pt_pen *pen, enum pt_role role, const char *text)
{
    int width = pt_pen_measure(text);

    if (width > pt_pen_room(pen))
        pt_pen_clip(pen, role, ELLIPSIS);
    while (width > pt_pen_room(pen))
        width -= next_glyph(&text).width;
    pt_pen_clip(pen, role, text);
}

static char *without_template_arguments(const char *name)
{
    GString *result = g_string_new(NULL);
    int depth = 0;

    for (const char *at = name; *at; at++) {
        if (!depth && (at == name || at[-1] == ':') && g_str_has_prefix(at, "operator"))
            return g_string_free(g_string_append(result, at), FALSE);
        if (*at == '>' && depth)
            depth--;
        if (!depth)
            g_string_append_c(result, *at);
        /* Python's "f.<locals>.<lambda>" has no arguments. */
        if (*at == '<' && (at == name || at[-1] != '.') && !depth++)
            g_string_append(result, ELLIPSIS);
    }
    if (depth)
        g_string_assign(result, name);
    return g_string_free(result, FALSE);
}

/* @name without its outermost scope, or NULL. Of "a.b.Type.method" the last two parts stay, and a
 * dot before a digit is of a version or of a compiler's suffix. */
static const char *without_scope(const char *name)
{
    const char *colons = strstr(name, "::"), *dot = strchr(name, '.');

    if (colons)
        return colons + 2;
    for (const char *at = dot; at; at = strchr(at + 1, '.'))
        if (g_ascii_isdigit(at[1]))
            return NULL;
    return dot && strchr(dot + 1, '.') && !strchr(name, ' ') ? dot + 1 : NULL;
}

void pt_pen_name(struct pt_pen *pen, enum pt_role role, const char *name)
{
    if (pt_pen_measure(name) <= pt_pen_room(pen)) {
        pt_pen_clip(pen, role, name);
        return;
    }
    /* Of "module+0xSTART", the address is what tells rows apart. */
    if (strstr(name, "+0x")) {
        pt_pen_tail(pen, role, name);
        return;
    }

    g_autofree char *brief = without_template_arguments(name);
    const char *rest = brief;

    for (const char *inner; pt_pen_measure(rest) + (rest != brief) > pt_pen_room(pen) &&
                            (inner = without_scope(rest));)
        rest = inner;
    if (rest != brief && pt_pen_measure(rest) < pt_pen_room(pen))
        pt_pen_clip(pen, role, ELLIPSIS);
    pt_pen_text(pen, role, rest);
}

void pt_pen_numbered(struct pt_pen *pen, enum pt_role role, const char *name)
{
    const char *space = strrchr(name, ' '), *number = space ? space : "";
    g_autofree char *start = g_strndup(name, strlen(name) - strlen(number));

    pen->end -= pt_pen_measure(number);
    pt_pen_text(pen, role, start);
    pen->end += pt_pen_measure(number);
    pt_pen_text(pen, role, number);
}

void pt_pen_fill(struct pt_pen *pen, enum pt_role role, const char *glyph)
{
    for (int count = pt_pen_room(pen); count > 0; count--)
        pt_pen_clip(pen, role, glyph);
}

void pt_pen_bar(struct pt_pen *pen, enum pt_role role, double fraction)
{
    static const char *const parts[] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};

    if (!(fraction > 0))
        return;
    for (long eighths = lround(MIN(fraction, 1) * pt_pen_room(pen) * 8); eighths > 0; eighths -= 8)
        pt_pen_clip(pen, role, parts[MIN(eighths, 8) - 1]);
}

void pt_pen_level(struct pt_pen *pen, enum pt_role role, double fraction)
{
    /* The full block is left out, so that the charts of adjacent rows do not merge. */
    static const char *const levels[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    long level = fraction > 0 ? MAX(1, lround(MIN(fraction, 1) * 7)) : 0;

    pt_pen_clip(pen, role, levels[level]);
}

void pt_pen_chart(struct pt_pen *pen, enum pt_role role, const double *values, int count)
{
    double largest = 0;

    for (int i = 0; i < count; i++)
        largest = fmax(largest, values[i]);
    for (int i = 0; i < count; i++)
        pt_pen_level(pen, role, largest > 0 ? values[i] / largest : 0);
}

void pt_pen_wrap(const char *text, int width, GPtrArray *lines)
{
    do {
        const char *end = text, *space = NULL;
        int used = 0;

        for (const char *next = end; *end; end = next) {
            if (*end == ' ' && end > text)
                space = end;
            used += next_glyph(&next).width;
            if (used > width && end > text)
                break;
        }
        if (*end && space)
            end = space;
        g_ptr_array_add(lines, g_strndup(text, end - text));
        text = end + (*end == ' ');
    } while (*text);
}
