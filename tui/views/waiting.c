/* Where the cores' time went, the code that causes idleness, and the locks. The subject is the one
 * enum pt_entry_kind to list in full, or PT_NONE for the top of both lists. */
#include <math.h>

#include "tui/table.h"
#include "tui/views/views.h"

#define SUMMARY_HEIGHT 2
#define LEAST_FOR_SUMMARY 7
#define TRIMMINGS 12 /* the screen's rows that neither list can have */

/* PT_NONE if the profile lacks it. */
static uint32_t metric_for(const struct pt_page *page, enum pt_entry_kind kind)
{
    return pt_snapshot_find_metric(page->snapshot, kind == PT_ENTRY_DATUM ? PT_LOCK_WAIT_METRIC
                                                                          : PT_IDLENESS_METRIC);
}

static double time_in(const struct pt_page *page, const struct pt_entry *entry,
                      const struct pt_cell *cells)
{
    return cells ? (double)cells[metric_for(page, entry->kind)].sum : NAN;
}

static double share_in(const struct pt_page *page, const struct pt_entry *entry,
                       const struct pt_cell *cells)
{
    return cells ? time_in(page, entry, cells) /
                       time_in(page, entry, pt_snapshot_totals(page->snapshot))
                 : NAN;
}

static double own_time(const struct pt_page *page, const struct pt_entry *entry)
{
    return time_in(page, entry, entry->self);
}

static double total_time(const struct pt_page *page, const struct pt_entry *entry)
{
    return time_in(page, entry, entry->total);
}

static void draw_time(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_right(pen, PT_ROLE_PLAIN,
                 pt_format_value(PT_UNIT_NANOSECONDS, own_time(page, entry)).text);
}

static void draw_share(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    pt_pen_right(pen, PT_ROLE_STRONG, pt_format_share(share_in(page, entry, entry->self)).text);
}

static void draw_total(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    if (entry->kind == PT_ENTRY_FUNCTION)
        pt_pen_right(pen, PT_ROLE_PLAIN, pt_format_share(share_in(page, entry, entry->total)).text);
}

static void draw_bar(struct pt_pen *pen, const struct pt_page *page, const struct pt_entry *entry)
{
    if (entry->self)
        pt_pen_bar(pen, PT_ROLE_WARM, share_in(page, entry, entry->self));
}

static const struct pt_column time_column = {
    .title = "Time", .width = 7, .right = true, .draw = draw_time, .number = own_time};
static const struct pt_column share_column = {
    .title = "Share", .width = 6, .right = true, .draw = draw_share};
static const struct pt_column total_column = {
    .title = "Total", .width = 6, .right = true, .draw = draw_total, .number = total_time};
static const struct pt_column bar_column = {
    .title = "", .width = 6, .widest = 12, .optional = 2, .draw = draw_bar};

static void add_rows(struct pt_page *page, enum pt_entry_kind kind)
{
    const struct pt_rows *rows = pt_snapshot_rows(
        page->snapshot, kind == PT_ENTRY_DATUM ? PT_ROWS_OF_DATA : PT_ROWS_OF_FUNCTIONS, 0);
    bool with_callers = page->subject != PT_NONE || page->sort == &total_column;
    uint32_t metric = metric_for(page, kind);
    int first = pt_page_count(page);

    for (uint32_t i = 0; metric != PT_NONE && i < rows->count; i++) {
        const struct pt_row *row = &rows->rows[i];
        if (!(with_callers ? row->total : row->self)[metric].sum)
            continue;

        struct pt_entry entry = pt_page_describe(page, kind, row->id);
        entry.self = row->self;
        entry.total = row->total;
        if (pt_entry_matches(&entry, page->screen->filter_text->str))
            pt_page_add(page, &entry);
    }
    pt_page_sort(page, first);
}

static const char *reason_for_none(const struct pt_page *page, enum pt_entry_kind kind)
{
    if (metric_for(page, kind) == PT_NONE)
        return kind == PT_ENTRY_DATUM ? "not measured; that takes root or --agent pthread"
                                      : "not measured";
    return page->screen->filter_text->len ? "none passes the filter" : "none";
}

static void add_section(struct pt_page *page, enum pt_entry_kind kind, int most)
{
    const char *title =
        kind == PT_ENTRY_DATUM ? "Locks, by wait" : "Code that causes idleness, estimated";
    int first = pt_page_count(page) + 1;

    pt_page_add_text(page, PT_ENTRY_HEADING, PT_ROLE_HEADING, title);
    add_rows(page, kind);

    int count = pt_page_count(page) - first;
    if (!count)
        pt_page_entry(page, first - 1)->name =
            pt_page_format(page, "%s: %s", title, reason_for_none(page, kind));
    if (count > most)
        pt_page_cut_short(page, first + most - 1, kind);
}

static int count_locks(const struct pt_page *page)
{
    const struct pt_rows *rows = pt_snapshot_rows(page->snapshot, PT_ROWS_OF_DATA, 0);
    uint32_t metric = metric_for(page, PT_ENTRY_DATUM);
    int count = 0;

    for (uint32_t i = 0; metric != PT_NONE && i < rows->count; i++)
        count += rows->rows[i].self[metric].sum > 0;
    return count;
}

static void build(struct pt_page *page)
{
    int locks = count_locks(page), room = LINES - TRIMMINGS;

    if (page->subject != PT_NONE) {
        add_section(page, page->subject, INT_MAX);
    } else if (locks || metric_for(page, PT_ENTRY_FUNCTION) != PT_NONE) {
        add_section(page, PT_ENTRY_FUNCTION, MAX(3, room - MIN(locks, room / 2)));
        add_section(page, PT_ENTRY_DATUM, INT_MAX);
    }
}

struct time_part {
    const char *name;
    const char *glyph;
    enum pt_role role;
    double cores;
};

static void draw_gauge(const struct time_part *parts, size_t count, double usable, int y)
{
    struct pt_pen pen = pt_pen_at(y);
    double sum = 0;

    pt_pen_format(&pen, PT_ROLE_STRONG, " %.3g core%s ", usable, usable == 1 ? "" : "s");

    int start = pen.x, width = pt_pen_room(&pen) - 1;
    for (size_t i = 0; i < count && width > 0; i++) {
        sum += parts[i].cores;

        struct pt_pen field = pt_pen_take(&pen, start + (int)lround(width * sum / usable) - pen.x);
        pt_pen_fill(&field, parts[i].role, parts[i].glyph);
    }
}

static void draw_summary(struct pt_page *page, int y)
{
    const struct pt_core_use *use = pt_snapshot_core_use(page->snapshot);
    const char *level = pt_profile_find_fact(page->screen->profile, "waiting-level");
    const struct time_part parts[] = {{"█ work ", "█", PT_ROLE_BAR, use->work},
                                      {"▄ idleness ", "▄", PT_ROLE_WARM, use->idleness},
                                      {"▁ I/O ", "▁", PT_ROLE_LABEL, use->io},
                                      {"· unused ", "·", PT_ROLE_FAINT, use->unused}};
    struct pt_pen pen = pt_pen_at(y + 1);
    struct pt_item_bar bar = {0};

    if (use->usable > 0)
        draw_gauge(parts, G_N_ELEMENTS(parts), use->usable, y);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        pt_item_bar_add(&bar, i < 2 ? 0 : (int)i, parts[i].name, PT_ROLE_PLAIN, "%.2f",
                        parts[i].cores)
            ->label_role = parts[i].role;
    if (use->spinning >= 0.005)
        pt_item_bar_add(&bar, 1, "spinning ", PT_ROLE_HOT, "%.2f", use->spinning);
    if (*level)
        pt_item_bar_add(&bar, 4, "level ", PT_ROLE_PLAIN, "%s", level);
    pt_pen_take(&pen, 1);
    pt_item_bar_draw(&bar, &pen, 3);
}

static void draw(struct pt_page *page, struct pt_area area)
{
    if (page->subject == PT_NONE && area.bottom - area.top >= LEAST_FOR_SUMMARY) {
        draw_summary(page, area.top);
        area.top += SUMMARY_HEIGHT;
    }
    pt_table_draw(page, area);
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct pt_tree *tree = page->snapshot->tree;
    struct pt_pen pen = pt_pen_at(y + 1);

    pt_detail_draw_identity(page, entry, y);
    if (entry->kind == PT_ENTRY_DATUM)
        pt_pen_text(&pen, PT_ROLE_FAINT, " Enter shows who held it and who waited.");
    else if (entry->kind == PT_ENTRY_FUNCTION && g_str_equal(entry->name, "[nothing running]"))
        pt_pen_text(&pen, PT_ROLE_PLAIN,
                    " Threads waited while the others slept, were in I/O or waited too.");
    else if (entry->kind == PT_ENTRY_FUNCTION)
        pt_detail_draw_path(page, tree,
                            pt_tree_hottest_node(tree, entry->id, metric_for(page, entry->kind)),
                            "hot path", y + 1);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    const struct pt_entry *selected = pt_page_selected(page);

    if (!selected || (action != PT_ACTION_OPEN && action != PT_ACTION_ANNOTATE))
        return false;

    struct pt_entry entry = *selected;
    uint32_t metric = metric_for(page, entry.kind);
    pt_page_select(page, page->cursor);
    if (entry.kind == PT_ENTRY_FUNCTION)
        pt_views_follow(page, action, metric);
    else if (action == PT_ACTION_ANNOTATE)
        return false;
    else if (entry.kind == PT_ENTRY_DATUM)
        pt_screen_push(page->screen, &pt_view_lock, entry.name, PT_NONE)->scope.datum = entry.id;
    else
        pt_screen_push(page->screen, &pt_view_waiting, "all", entry.id);
    return true;
}

const struct pt_view pt_view_waiting = {
    .name = "Waiting",
    .empty = "This profile has no measure of waiting: only prof-top's own runs take it.",
    .columns = PT_COLUMNS(&time_column, &share_column, &total_column, &bar_column, &pt_column_name,
                          &pt_column_place),
    .sort = &time_column,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Open"}, {PT_ACTION_ANNOTATE, "Annotate"}),
    .build = build,
    .draw = draw,
    .act = act,
    .detail = detail,
    .detail_height = 2,
};
