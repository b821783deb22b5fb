#include "tui/table.h"

#include "src/profile/wait_rows.h"
#include "tui/columns.h"
#include "tui/screen.h"
#include "tui/topdown.h"

#define MOST_COLUMNS 16
#define GAP 1
#define LONGEST_WORD 9
/* Columns grow to these widths before any grows further. */
#define ROOMY_WIDTH 56
#define ROOMY_OPTIONAL_WIDTH 16
#define NAMES_PERCENT 40
#define NAMES_WIDTH 40

struct slot {
    const struct pt_column *column;
    uint32_t metric; /* for pt_column_metrics */
    const char *title;
    int width;
    bool shown;
};

struct table_layout {
    struct slot slots[MOST_COLUMNS + PT_MAX_METRICS];
    int count;
    int room; /* not yet given to any slot */
    uint32_t hidden_metrics[PT_MAX_METRICS];
    uint32_t hidden_count;
    bool has_topdown;
};

/* The separator nearest the middle of a title, where it can go on in a second line; or NULL. */
static const char *title_break(const char *title)
{
    const char *middle = title + strlen(title) / 2, *best = NULL;

    for (const char *at = title; *at && at[1]; at++)
        if (at > title && strchr("-_:/.", *at) &&
            (!best || labs(at - middle) < labs(best - middle)))
            best = at;
    return best;
}

/* A word that is only a little too long gets its room, and a longer one is abbreviated. */
static int word_width(int length)
{
    return length <= LONGEST_WORD ? length : pt_column_metrics.width;
}

static int metric_width(const struct pt_metric *metric)
{
    const char *rest = title_break(metric->name);
    int upper = word_width(rest ? rest - metric->name : 0);
    int lower = word_width(strlen(rest ? rest + 1 : metric->name));
    int figure = strlen(metric->unit == PT_UNIT_NANOSECONDS ? "12.3ms" : "12.3k");

    return MAX(figure, MAX(upper, lower));
}

/* The rows that are about to be drawn, from @first up to but not including @end. */
struct row_range {
    int first;
    int end;
};

static struct row_range rows_in_sight(const struct pt_page *page, struct pt_area area)
{
    struct pt_page scrolled = *page;

    area.top++; /* for the titles */
    pt_page_scroll(&scrolled, area);
    return (struct row_range){
        scrolled.top, MIN(pt_page_count(page), scrolled.top + MAX(area.bottom - area.top, 1))};
}

static bool has_figures(const struct pt_page *page, struct row_range rows, uint32_t metric)
{
    for (int i = rows.first; i < rows.end; i++)
        if (*pt_columns_figure(page, metric, pt_columns_cells(page, pt_page_entry(page, i))).text)
            return true;
    return false;
}

/* Names get what they need, up to a share of the screen, before any other metric gets a column. */
static int width_for_names(const struct pt_page *page, struct row_range rows)
{
    int width = 0;

    for (int i = rows.first; i < rows.end; i++) {
        const struct pt_entry *entry = pt_page_entry(page, i);

        if (entry->kind != PT_ENTRY_HEADING)
            width = MAX(width, entry->indent + pt_pen_measure(entry->name));
    }
    return MIN(width, MIN(COLS * NAMES_PERCENT / 100, NAMES_WIDTH));
}

static void list_slots(struct table_layout *layout, const struct pt_page *page,
                       struct row_range rows)
{
    for (const struct pt_column *const *column = page->view->columns; *column; column++) {
        struct slot slot = {*column, PT_NONE, (*column)->title, (*column)->width, false};
        uint32_t metrics[PT_MAX_METRICS];

        if ((*column)->applies && !(*column)->applies(page))
            continue;
        if ((*column)->merged_title && page->snapshot->quality.longest_merge)
            slot.title = (*column)->merged_title;
        if (*column == &pt_column_function || *column == &pt_column_name)
            slot.width = MAX(slot.width, width_for_names(page, rows));
        if (*column != &pt_column_metrics) {
            layout->slots[layout->count++] = slot;
            continue;
        }
        layout->has_topdown = pt_column_topdown.applies(page);
        if (layout->has_topdown)
            layout->slots[layout->count++] =
                (struct slot){&pt_column_topdown, PT_NONE, pt_column_topdown.title,
                              pt_column_topdown.width, false};
        for (uint32_t i = 0, count = pt_columns_other_metrics(page, metrics); i < count; i++) {
            if (!has_figures(page, rows, metrics[i]))
                continue;
            slot.metric = metrics[i];
            slot.title = pt_profile_metric(page->screen->profile, metrics[i])->name;
            slot.width = metric_width(pt_profile_metric(page->screen->profile, metrics[i]));
            layout->slots[layout->count++] = slot;
        }
    }
}

static void show(struct table_layout *layout, struct slot *slot)
{
    slot->shown = true;
    layout->room -= GAP + slot->width;
}

static bool fits(const struct table_layout *layout, const struct slot *slot)
{
    return layout->room >= GAP + slot->width;
}

/* What the columns other than metrics still need, to be all there and roomy. */
static int room_for_comfort(const struct table_layout *layout)
{
    int room = 0;

    for (const struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
        if (slot->metric == PT_NONE)
            room += slot->shown ? MAX(MIN(slot->column->widest, ROOMY_WIDTH) - slot->width, 0)
                                : GAP + slot->width;
    }
    return room;
}

/* The first one is always given room, so that stepping on has somewhere to start. */
static bool would_crowd(const struct table_layout *layout, const struct pt_screen *screen,
                        const struct slot *slot, uint32_t place)
{
    return place && !screen->metrics_offset &&
           pt_wait_metric_is_aside(screen->profile, slot->metric, screen->metric) &&
           layout->room < GAP + slot->width + room_for_comfort(layout);
}

static void show_metrics(struct table_layout *layout, struct pt_screen *screen)
{
    uint32_t count = 0, seen = 0;

    for (int i = 0; i < layout->count; i++)
        count += layout->slots[i].metric != PT_NONE;
    if (screen->metrics_offset >= count)
        screen->metrics_offset = 0;
    for (struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
        if (slot->metric == PT_NONE)
            continue;
        /* Only skipped ones may be missing before it, or stepping on would pass some by. */
        if (seen++ >= screen->metrics_offset && layout->hidden_count == screen->metrics_offset &&
            fits(layout, slot) && !would_crowd(layout, screen, slot, seen - 1))
            show(layout, slot);
        else
            layout->hidden_metrics[layout->hidden_count++] = slot->metric;
    }
    screen->metrics_shown = count - layout->hidden_count;
}

/* Deals out the room a cell at a time, and faster to columns that are not optional. */
static void grow(struct table_layout *layout, int limit, int optional_limit)
{
    for (int before = 0; layout->room > 0 && layout->room != before;) {
        before = layout->room;
        for (struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
            bool optional = slot->column->optional;
            int widest = MIN(slot->column->widest, optional ? optional_limit : limit);
            int step = MIN(MIN(layout->room, optional ? 1 : 3), widest - slot->width);

            if (slot->shown && step > 0) {
                slot->width += step;
                layout->room -= step;
            }
        }
    }
}

/* Gives the metrics' titles one line each, if there is room for all of them. */
static void widen_titles(struct table_layout *layout)
{
    struct table_layout wide = *layout;

    for (struct slot *slot = wide.slots; slot < wide.slots + wide.count; slot++) {
        int lack = pt_pen_measure(slot->title) - slot->width;

        if (slot->shown && slot->metric != PT_NONE && lack > 0) {
            slot->width += lack;
            wide.room -= lack;
        }
    }
    if (wide.room >= 0)
        *layout = wide;
}

static void lay_out(struct table_layout *layout, const struct pt_page *page, struct pt_area area)
{
    list_slots(layout, page, rows_in_sight(page, area));

    struct slot *end = layout->slots + layout->count;
    for (struct slot *slot = layout->slots; slot < end; slot++)
        if (!slot->column->optional && slot->metric == PT_NONE)
            show(layout, slot);
    show_metrics(layout, page->screen);
    for (int rank = 1; rank < MOST_COLUMNS; rank++)
        for (struct slot *slot = layout->slots; slot < end; slot++)
            if (slot->column->optional == rank && fits(layout, slot))
                show(layout, slot);
    if (layout->room > ROOMY_OPTIONAL_WIDTH || page->screen->metrics_shown <= 2)
        widen_titles(layout);
    grow(layout, ROOMY_WIDTH, ROOMY_OPTIONAL_WIDTH);
    grow(layout, INT_MAX, INT_MAX);
}

static bool title_fits(const struct slot *slot)
{
    return g_utf8_strlen(slot->title, -1) <= slot->width;
}

static bool needs_two_lines(const struct slot *slot)
{
    return !title_fits(slot) && title_break(slot->title);
}

static char *abbreviate(const char *word, int length, int width)
{
    if (g_utf8_strlen(word, length) <= width)
        return g_strndup(word, length);
    return g_strdup_printf("%.*s.", (int)(g_utf8_offset_to_pointer(word, width - 1) - word), word);
}

static char *title_line(const struct pt_page *page, const struct slot *slot, bool upper)
{
    const char *title = slot->title;

    if (needs_two_lines(slot)) {
        const char *rest = title_break(title);

        return upper ? abbreviate(title, rest - title, slot->width)
                     : abbreviate(rest + 1, strlen(rest + 1), slot->width);
    }
    if (upper)
        return g_strdup("");
    if (slot->column == page->sort)
        return g_strconcat(title, page->reversed == !slot->column->text ? "▲" : "▼", NULL);
    return abbreviate(title, strlen(title), slot->width);
}

static void draw_titles(const struct table_layout *layout, struct pt_page *page, int y, bool upper)
{
    struct pt_pen pen = pt_pen_at(y), background = pen;

    pt_pen_fill(&background, PT_ROLE_TITLES, " ");
    for (const struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
        if (!slot->shown)
            continue;

        enum pt_role role = slot->column == page->sort ? PT_ROLE_SORTED : PT_ROLE_TITLES;
        g_autofree char *title = title_line(page, slot, upper);

        pt_pen_take(&pen, GAP);

        struct pt_pen field = pt_pen_take(&pen, slot->width);
        struct pt_click_area *clickable =
            pt_screen_add_click_area(page->screen, &pen, field.x, PT_ACTION_SORT);
        clickable->column = slot->column;
        clickable->argument = slot->metric;
        background = field;
        pt_pen_fill(&background, role, " ");
        if (slot->column->right)
            pt_pen_take(&field, slot->width - pt_pen_measure(title));
        pt_pen_clip(&field, role, title);
    }
}

static void draw_entry(const struct table_layout *layout, const struct pt_page *page, int index,
                       int y)
{
    const struct pt_entry *entry = pt_page_entry(page, index);
    struct pt_pen pen = pt_pen_at(y);

    if (entry->kind == PT_ENTRY_HEADING) {
        pt_pen_format(&pen, entry->role, " %s ", entry->name);
        pt_pen_fill(&pen, PT_ROLE_FAINT, "─");
        return;
    }
    pen.selected = index == page->cursor;

    struct pt_pen background = pen;
    pt_pen_fill(&background, PT_ROLE_PLAIN, " ");
    for (const struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
        if (!slot->shown)
            continue;
        pt_pen_take(&pen, GAP);

        struct pt_pen field = pt_pen_take(&pen, slot->width);
        if (slot->metric != PT_NONE)
            pt_columns_draw_figure(&field, page, slot->metric, pt_columns_cells(page, entry));
        else if (slot->column->draw)
            slot->column->draw(&field, page, entry);
        else
            pt_pen_name(&field, PT_ROLE_PLAIN, slot->column->text(page, entry));
    }
}

void pt_table_draw_figures(struct pt_pen *pen, const struct pt_page *page, const uint32_t *metrics,
                           uint32_t count, const struct pt_cell *cells)
{
    for (uint32_t i = 0; i < count; i++) {
        struct pt_short_text figure = pt_columns_figure(page, metrics[i], cells);

        pt_pen_format(pen, PT_ROLE_LABEL, " %s ",
                      pt_profile_metric(page->screen->profile, metrics[i])->name);
        pt_pen_format(pen, PT_ROLE_PLAIN, "%s ", *figure.text ? figure.text : "-");
    }
}

/* The metrics that have no column are given for the selected row at least. */
static void draw_hidden_metrics(const struct table_layout *layout, struct pt_page *page, int y)
{
    const struct pt_entry *entry = pt_page_selected(page);
    const char *hint = "> shows more columns ";
    struct pt_pen pen = pt_pen_at(y);

    pt_pen_format(&pen, PT_ROLE_STRONG, " %s", pt_bindings[PT_ACTION_MORE_COLUMNS].names);
    pt_table_draw_figures(&pen, page, layout->hidden_metrics, layout->hidden_count,
                          entry ? pt_columns_cells(page, entry) : NULL);
    if (pt_pen_room(&pen) > pt_pen_measure(hint))
        pt_pen_right(&pen, PT_ROLE_FAINT, hint);
    pt_screen_add_click_area(page->screen, &pen, 0, PT_ACTION_MORE_COLUMNS);
}

void pt_table_draw(struct pt_page *page, struct pt_area area)
{
    struct table_layout layout = {.room = COLS};
    bool two_lines = false;

    lay_out(&layout, page, area);
    for (int i = 0; i < layout.count; i++)
        two_lines |= layout.slots[i].shown && needs_two_lines(&layout.slots[i]);
    if (two_lines && area.bottom - area.top > 3)
        draw_titles(&layout, page, area.top++, true);
    if (area.bottom - area.top > 1)
        draw_titles(&layout, page, area.top++, false);
    if (layout.hidden_count && area.bottom - area.top > 3)
        draw_hidden_metrics(&layout, page, --area.bottom);
    if (layout.has_topdown && area.bottom - area.top > 3)
        pt_topdown_draw_selection(page, --area.bottom);
    pt_page_scroll(page, area);
    for (int y = area.top, i = page->top; y < area.bottom && i < pt_page_count(page); y++, i++)
        draw_entry(&layout, page, i, y);
}

static bool is_sortable(const struct pt_column *column)
{
    return column->number || column->text;
}

void pt_table_sort_by(struct pt_page *page, const struct pt_column *column)
{
    if (!page->sort || !is_sortable(column))
        return;
    page->reversed = column == page->sort && !page->reversed;
    page->sort = column;
    pt_page_invalidate(page);
}

void pt_table_sort_by_next(struct pt_page *page)
{
    const struct pt_column *const *column = page->view->columns;

    while (*column != page->sort)
        column++;
    do
        column = column[1] ? column + 1 : page->view->columns;
    while (!is_sortable(*column));
    pt_table_sort_by(page, *column);
}
