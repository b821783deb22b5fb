#include "tui/topdown.h"

#include <math.h>

#include "src/profile/topdown.h"
#include "tui/screen.h"

#define LEGEND_WIDTH 63
#define WIDEST_BAR 60

static const struct {
    const char *label;
    const char *glyph; /* tells the parts apart without colour, as in the selected row */
    enum pt_role role;
} parts[PT_TOPDOWN_LEVEL_1] = {
    [PT_TOPDOWN_RETIRING] = {"retiring", "█", PT_ROLE_BAR},
    [PT_TOPDOWN_BAD_SPECULATION] = {"bad spec", "▚", PT_ROLE_HOT},
    [PT_TOPDOWN_FRONTEND] = {"front end", "▓", PT_ROLE_TREND},
    [PT_TOPDOWN_BACKEND] = {"back end", "░", PT_ROLE_WARM},
};

static void draw_stack(struct pt_pen *pen, const struct pt_topdown *topdown)
{
    for (int cell = 0, cells = pt_pen_room(pen); cell < cells; cell++) {
        enum pt_topdown_share share = pt_topdown_share_at(topdown, cell, cells);

        pt_pen_clip(pen, parts[share].role, parts[share].glyph);
    }
}

static void draw_figure(struct pt_pen *pen, const char *label, double share)
{
    pt_pen_format(pen, PT_ROLE_LABEL, " %s ", label);
    pt_pen_format(pen, PT_ROLE_PLAIN, "%.0f%%", 100 * share);
}

static bool is_shown(const struct pt_snapshot *snapshot)
{
    struct pt_topdown topdown;

    return pt_topdown_find(snapshot->profile, snapshot->metric_count) != PT_NONE &&
           (pt_topdown_is_running(snapshot->profile) ||
            pt_topdown_of_row(snapshot->profile, pt_snapshot_totals(snapshot),
                              snapshot->metric_count, &topdown));
}

static bool measure(const struct pt_snapshot *snapshot, struct pt_topdown *topdown)
{
    return pt_topdown_of_total(snapshot->profile, &snapshot->quality, pt_snapshot_totals(snapshot),
                               snapshot->metric_count, topdown);
}

static void draw_why_blank(struct pt_pen *pen, const struct pt_profile *profile,
                           const struct pt_cell *cells)
{
    g_autofree char *reason = pt_topdown_why_blank(profile, cells);

    pt_pen_format(pen, PT_ROLE_FAINT, " top-down: %s", reason);
}

static void draw_sentence(struct pt_screen *screen, const struct pt_topdown *topdown, int y)
{
    g_autofree char *sentence = pt_topdown_sentence(topdown);
    struct pt_pen pen = pt_pen_at(y);
    struct pt_item_bar bar = {0};

    pt_pen_format(&pen, PT_ROLE_STRONG, " %s ", sentence);
    if (!pt_screen_is_live(screen) || !pt_topdown_is_running(screen->profile))
        return;
    pt_item_bar_add_button(&bar, 0, (struct pt_button){PT_ACTION_NEXT_SET, "Switch"});
    pt_item_bar_draw(&bar, &pen, 1);
    pt_screen_add_bar_areas(screen, &bar);
}

int pt_topdown_draw_header(struct pt_screen *screen, struct pt_snapshot *snapshot, int y)
{
    struct pt_pen pen = pt_pen_at(y);
    struct pt_topdown topdown;

    if (!is_shown(snapshot))
        return 0;
    if (!measure(snapshot, &topdown)) {
        draw_why_blank(&pen, screen->profile, pt_snapshot_totals(snapshot));
        return 2;
    }
    pt_pen_take(&pen, 1);

    struct pt_pen bar = pt_pen_take(&pen, MIN(pt_pen_room(&pen) - LEGEND_WIDTH, WIDEST_BAR));
    draw_stack(&bar, &topdown);
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++) {
        pt_pen_format(&pen, parts[share].role, "%s%s", share ? " " : "  ", parts[share].glyph);
        draw_figure(&pen, parts[share].label, topdown.share[share]);
    }
    draw_sentence(screen, &topdown, y + 1);
    return 2;
}

const char *pt_topdown_next_events(struct pt_screen *screen)
{
    struct pt_filter filter = pt_screen_filter(screen, NULL);
    struct pt_topdown topdown;

    if (!pt_topdown_is_running(screen->profile) ||
        !measure(pt_screen_snapshot(screen, &filter), &topdown))
        return NULL;
    return pt_topdown_bottleneck(&topdown).next;
}

static bool measure_entry(const struct pt_page *page, const struct pt_entry *entry,
                          struct pt_topdown *topdown)
{
    return pt_topdown_of_row(page->screen->profile, pt_columns_cells(page, entry),
                             page->snapshot->metric_count, topdown);
}

/* The larger part of the largest share. */
static void draw_level_2(struct pt_pen *pen, const struct pt_topdown *topdown)
{
    int largest = 0;

    for (int share = 1; share < PT_TOPDOWN_LEVEL_1; share++)
        if (topdown->share[share] > topdown->share[largest])
            largest = share;

    int part = PT_TOPDOWN_FIRST_PART(largest);
    part += topdown->share[part + 1] > topdown->share[part];
    if (!isnan(topdown->share[part]))
        draw_figure(pen, pt_topdown_names[part], topdown->share[part]);
}

void pt_topdown_draw_selection(const struct pt_page *page, int y)
{
    const struct pt_entry *entry = pt_page_selected(page);
    struct pt_pen pen = pt_pen_at(y);
    struct pt_topdown topdown;

    if (!entry || !pt_columns_cells(page, entry))
        return;

    bool known = measure_entry(page, entry, &topdown);
    if (!isnan(topdown.coverage))
        draw_figure(&pen, "covers", topdown.coverage);
    if (!known) {
        draw_why_blank(&pen, page->screen->profile, pt_columns_cells(page, entry));
        return;
    }
    for (int share = 0; share < PT_TOPDOWN_LEVEL_1; share++)
        draw_figure(&pen, parts[share].label, topdown.share[share]);
    draw_level_2(&pen, &topdown);
}

static bool applies(const struct pt_page *page)
{
    return is_shown(page->snapshot);
}

static void draw_entry(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    struct pt_topdown topdown;

    if (pt_columns_cells(page, entry) && measure_entry(page, entry, &topdown))
        draw_stack(pen, &topdown);
}

const struct pt_column pt_column_topdown = {
    .title = "Top-down", .width = 10, .widest = 20, .applies = applies, .draw = draw_entry};
