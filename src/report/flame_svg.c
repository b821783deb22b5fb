/* Draws a flame graph. The picture is complete without its script, which an image never runs. */
#include <inttypes.h>
#include <math.h>

#include "src/report/flame.h"

/* svg/zoom.js has the same measures. */
#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define LETTER 7.3
#define PADDING 3
#define TOP 92

static const unsigned char script[] = {
#include "src/report/flame_svg.inc"
};

static const char style[] = ".flame text { font: 12px monospace; fill: #111; }\n"
                            ".flame .heading { font: bold 16px sans-serif; }\n"
                            ".flame .note { font: 13px sans-serif; }\n"
                            ".flame g text { pointer-events: none; }\n"
                            ".flame g rect { stroke: #fff; stroke-width: 0.4; }\n"
                            ".flame .found rect { fill: #e879f9; }\n"
                            ".flame .above { opacity: 0.55; }\n"
                            ".flame .chosen rect { stroke: #111; stroke-width: 1.5; }\n";

struct frame_place {
    uint64_t offset;
    uint64_t filled; /* by the callees that have a place so far */
    uint32_t depth;
};

void pt_markup_write(const char *text, FILE *out)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *escaped = g_markup_escape_text(valid, -1);
    g_autoptr(GString) allowed = g_string_new(escaped);

    /* UTF-8 has these two, and XML does not. */
    g_string_replace(allowed, "\xef\xbf\xbe", "?", 0);
    g_string_replace(allowed, "\xef\xbf\xbf", "?", 0);
    fputs(allowed->str, out);
}

/* In a comparison both runs add to it, so that code that is gone shows as well as code that is new.
 */
static uint64_t width_of(const struct pt_flame_frame *frame)
{
    return frame->cells[PT_BEFORE].sum + frame->cells[PT_AFTER].sum;
}

static int compare_names(const void *left, const void *right, void *flame)
{
    return strcmp(pt_flame_at(flame, *(const uint32_t *)left)->name,
                  pt_flame_at(flame, *(const uint32_t *)right)->name);
}

/* Callees go by name, so that two pictures of one program look alike. The caller frees it. */
static struct frame_place *lay_out(const struct pt_flame *flame, uint32_t *deepest)
{
    uint32_t count = flame->frames->len;
    struct frame_place *places = g_new0(struct frame_place, count);
    g_autofree uint32_t *order = g_new(uint32_t, count);

    for (uint32_t index = 0; index < count; index++)
        order[index] = index;
    qsort_r(order + 1, count - 1, sizeof(*order), compare_names, (void *)flame);
    for (uint32_t at = 1; at < count; at++) {
        const struct pt_flame_frame *frame = pt_flame_at(flame, order[at]);

        places[order[at]].offset = places[frame->parent].filled;
        places[frame->parent].filled += width_of(frame);
    }
    for (uint32_t index = 1; index < count; index++) {
        const struct frame_place *above = &places[pt_flame_at(flame, index)->parent];

        places[index].offset += above->offset;
        places[index].depth = above->depth + 1;
        *deepest = MAX(*deepest, places[index].depth);
    }
    return places;
}

static void write_colour(const struct pt_flame *flame, const struct pt_flame_frame *frame,
                         FILE *out)
{
    static const int colours[PT_CODE_KINDS][3] = {[PT_CODE_OTHER] = {205, 205, 205},
                                                  [PT_CODE_PROGRAM] = {235, 160, 80},
                                                  [PT_CODE_LIBRARY] = {100, 195, 180},
                                                  [PT_CODE_KERNEL] = {130, 170, 235}};
    double before = (double)frame->cells[PT_BEFORE].sum, after = (double)frame->cells[PT_AFTER].sum;

    if (!flame->compares) {
        const int *colour = colours[frame->kind];
        int shade = (int)(g_str_hash(frame->name) % 21);

        fprintf(out, "#%02x%02x%02x", colour[0] + shade, colour[1] + shade, colour[2] + shade);
    } else if (frame->has_moved) {
        int pale = 205 - (int)(95 * fabs(after - before) / fmax(before, after));

        fprintf(out, after > before ? "#ff%02x%02x" : "#%02x%02xff",
                after > before ? pale : pale - 10, after > before ? pale : pale + 30);
    } else {
        fputs("#dddddd", out);
    }
}

static void write_tooltip(const struct pt_flame *flame, const struct pt_flame_frame *frame,
                          FILE *out)
{
    double after = (double)frame->cells[PT_AFTER].sum;

    pt_markup_write(frame->name, out);
    fputs(*frame->module ? " in " : "", out);
    pt_markup_write(frame->module, out);
    if (flame->compares)
        fprintf(out, ": %s to %s (%s%s)",
                pt_value_text(flame->unit, (double)frame->cells[PT_BEFORE].sum).text,
                pt_value_text(flame->unit, after).text, pt_change_text(frame->cells).text,
                frame->has_moved ? "" : ", noise");
    else
        fprintf(out, ": %s (%.2f%%)", pt_value_text(flame->unit, after).text,
                100 * after / (double)width_of(pt_flame_at(flame, 0)));
}

/* As much of @name as fits in @room columns. */
static void write_label(const char *name, int room, FILE *out)
{
    const char *cut = name;
    int used = 0;

    for (const char *at = name; *at && used <= room; at = g_utf8_next_char(at)) {
        if (used < room)
            cut = at;
        used += 1 + g_unichar_iswide(g_utf8_get_char(at));
    }
    if (used <= room) {
        pt_markup_write(name, out);
    } else if (room > 2) {
        g_autofree char *start = g_strndup(name, cut - name);

        pt_markup_write(start, out);
        fputs("&#8230;", out);
    }
}

static void write_frame(const struct pt_flame *flame, const struct pt_flame_frame *frame,
                        const struct frame_place *place, FILE *out)
{
    double scale = (WIDTH - 2 * MARGIN) / (double)width_of(pt_flame_at(flame, 0));
    double x = MARGIN + (double)place->offset * scale, width = (double)width_of(frame) * scale;
    uint32_t y = TOP + place->depth * ROW;

    fprintf(out, "<g data-span=\"%u %" PRIu64 " %" PRIu64 "\" data-name=\"", place->depth,
            place->offset, width_of(frame));
    pt_markup_write(frame->name, out);
    fputs("\"><title>", out);
    write_tooltip(flame, frame, out);
    fprintf(out, "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
            width, ROW - 1);
    write_colour(flame, frame, out);
    fprintf(out, "\"/><text x=\"%.2f\" y=\"%u\">", x + PADDING, y + ROW - 5);
    write_label(frame->name, (int)((width - 2 * PADDING) / LETTER), out);
    fputs("</text></g>\n", out);
}

static void write_line(const char *class, int y, const char *text, FILE *out)
{
    fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, MARGIN, y);
    pt_markup_write(text, out);
    fputs("</text>\n", out);
}

void pt_flame_write_svg(const struct pt_flame *flame, const char *title, const char *subtitle,
                        const char *details, FILE *out)
{
    uint32_t deepest = 0;
    g_autofree struct frame_place *places = lay_out(flame, &deepest);
    uint32_t height = TOP + (deepest + 1) * ROW + MARGIN;
    g_autofree char *key = g_strconcat(
        flame->compares ? "Red grew, blue shrank, and grey is within noise. Widths are both runs "
                          "together."
                        : "Programs are orange, libraries teal and the kernel blue.",
        flame->omits ? " The narrowest frames are left out." : "", NULL);

    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" data-omits=\"%d\">\n<desc>",
            WIDTH, height, WIDTH, height, flame->omits);
    pt_markup_write(details, out);
    fprintf(
        out,
        "</desc>\n<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
        style);
    write_line("heading", 22, title, out);
    write_line("note", 42, subtitle, out);
    write_line("note", 60, key, out);
    write_line("status", 81, "", out);
    for (uint32_t index = 0; index < flame->frames->len && !ferror(out); index++)
        if (width_of(pt_flame_at(flame, index)))
            write_frame(flame, pt_flame_at(flame, index), &places[index], out);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
}
