/* Where the elapsed time and the cores' time went, then the code on the critical path, the code
 * that causes idleness, and the locks. The subject is the one enum list to show in full, or PT_NONE
 * for the top of each. */
#include <math.h>

#include "src/profile/critical_path.h"
#include "src/profile/elapsed.h"
#include "src/profile/locks.h"
#include "tui/table.h"
#include "tui/views/views.h"

#define SUMMARY_HEIGHT 2
#define LEAST_FOR_TABLE 5
#define TRIMMINGS 11 /* the screen's rows that neither the answer nor a list can have */
#define LEAST_ROWS 2
#define LIST_SHIFT 56 /* of its number in an entry's key */

enum list {
    PATH,
    IDLENESS,
    LOCKS,
    LISTS
};

static const struct {
    const char *title;
    const char *metric;
    enum pt_entry_kind kind;
} lists[LISTS] = {
    [PATH] = {"Critical path", PT_CRITICAL_PATH_METRIC, PT_ENTRY_FUNCTION},
    [IDLENESS] = {"Code that causes idleness, estimated", PT_IDLENESS_METRIC, PT_ENTRY_FUNCTION},
    [LOCKS] = {"Locks, by wait", PT_LOCK_WAIT_METRIC, PT_ENTRY_DATUM},
};

/* Each build sets all of it anew, and the page owns what it points to. */
struct waiting_page {
    struct pt_snapshot *snapshots[LISTS]; /* the path leads out of a chosen thread */
    uint32_t metrics[LISTS];              /* PT_NONE where the profile lacks one */
    char **answer;
    int answer_height;
};

static enum list list_of(const struct pt_entry *entry)
{
    return entry->key >> LIST_SHIFT;
}

static uint32_t metric_of(const struct pt_page *page, const struct pt_entry *entry)
{
    return ((const struct waiting_page *)page->state)->metrics[list_of(entry)];
}

static struct pt_snapshot *snapshot_of(const struct pt_page *page, const struct pt_entry *entry)
{
    return ((const struct waiting_page *)page->state)->snapshots[list_of(entry)];
}

static double time_in(const struct pt_page *page, const struct pt_entry *entry,
                      const struct pt_cell *cells)
{
    return cells ? (double)cells[metric_of(page, entry)].sum : NAN;
}

static double share_in(const struct pt_page *page, const struct pt_entry *entry,
                       const struct pt_cell *cells)
{
    return cells ? time_in(page, entry, cells) /
                       time_in(page, entry, pt_snapshot_totals(snapshot_of(page, entry)))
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

static const struct pt_rows *rows_of(const struct waiting_page *state, enum list list)
{
    return pt_snapshot_rows(state->snapshots[list],
                            list == LOCKS ? PT_ROWS_OF_DATA : PT_ROWS_OF_FUNCTIONS, 0);
}

static void add_row(struct pt_page *page, enum list list, const struct pt_row *row)
{
    struct pt_entry entry = pt_page_describe(page, lists[list].kind, row->id);

    entry.key |= (uint64_t)list << LIST_SHIFT;
    entry.self = row->self;
    entry.total = row->total;
    if (list != LOCKS && row->id == PT_FUNCTION_ROOT)
        entry.name = PT_NO_STACK;
    if (pt_entry_matches(&entry, page->screen->filter_text->str))
        pt_page_add(page, &entry);
}

static void add_rows(struct pt_page *page, enum list list)
{
    const struct waiting_page *state = page->state;
    uint32_t metric = state->metrics[list];
    if (metric == PT_NONE)
        return;

    const struct pt_rows *rows = rows_of(state, list);
    const struct pt_cell *stackless = pt_tree_self(state->snapshots[list]->tree, 0);
    bool with_callers = page->subject != PT_NONE || page->sort == &total_column;
    int first = pt_page_count(page);

    for (const struct pt_row *row = rows->rows; row < rows->rows + rows->count; row++) {
        if ((with_callers ? row->total : row->self)[metric].sum)
            add_row(page, list, row);
    }
    if (list == PATH && stackless[metric].sum)
        add_row(page, list, &(struct pt_row){PT_FUNCTION_ROOT, stackless, stackless});
    pt_page_sort(page, first);
}

static const char *reason_for_none(struct pt_page *page, enum list list)
{
    bool measured = ((const struct waiting_page *)page->state)->metrics[list] != PT_NONE;

    if (measured && page->screen->filter_text->len)
        return "none passes the filter";
    if (list == LOCKS)
        return pt_page_own(page,
                           pt_locks_explain_none(page->screen->profile, &page->snapshot->filter));
    return measured ? "none" : "not measured";
}

static void add_list(struct pt_page *page, enum list list, int most)
{
    bool estimated =
        list == LOCKS &&
        pt_locks_are_estimated(page->screen->profile,
                               ((const struct waiting_page *)page->state)->metrics[list]);
    int first = pt_page_count(page) + 1;

    pt_page_add_text(
        page, PT_ENTRY_HEADING, PT_ROLE_HEADING,
        pt_page_format(page, "%s%s", lists[list].title, estimated ? ", estimated" : ""));
    add_rows(page, list);

    int count = pt_page_count(page) - first;
    if (!count)
        pt_page_entry(page, first - 1)->name =
            pt_page_format(page, "%s: %s", lists[list].title, reason_for_none(page, list));
    if (count > most)
        pt_page_cut_short(page, first + most - 1, list);
}

static int count_rows(const struct waiting_page *state, enum list list)
{
    uint32_t metric = state->metrics[list];
    const struct pt_rows *rows = metric == PT_NONE ? NULL : rows_of(state, list);
    int count = 0;

    for (uint32_t i = 0; rows && i < rows->count; i++)
        count += rows->rows[i].self[metric].sum > 0;
    return count;
}

/* The lists take turns at the screen's rows. The last one scrolls on. */
static void add_lists(struct pt_page *page)
{
    const struct waiting_page *state = page->state;
    enum list first = state->metrics[PATH] == PT_NONE ? IDLENESS : PATH;
    int room = LINES - TRIMMINGS - state->answer_height - (int)(LISTS - first);
    int wanted[LISTS] = {0}, given[LISTS] = {0};

    for (enum list list = first; list < LISTS; list++)
        wanted[list] = count_rows(state, list) + (list == PATH); /* for time without a stack */
    if (!state->answer_height && !wanted[LOCKS] && state->metrics[IDLENESS] == PT_NONE)
        return;
    for (int round = 0; round < LINES; round++) {
        for (enum list list = first; list < LISTS; list++)
            given[list] += given[list] < wanted[list] && room-- > 0;
    }
    for (enum list list = first; list < LISTS; list++)
        add_list(page, list, list == LOCKS ? INT_MAX : MAX(given[list], LEAST_ROWS));
}

static void find_answer(struct pt_page *page)
{
    struct waiting_page *state = page->state;
    g_autofree char *answer = pt_elapsed_explain(page->screen->profile, &page->snapshot->filter);
    GPtrArray *lines = g_ptr_array_new();

    if (answer)
        pt_pen_wrap(answer, COLS - 1, lines);
    for (guint i = 0; i < lines->len; i++)
        pt_page_own(page, lines->pdata[i]);
    state->answer_height = (int)lines->len;
    state->answer = pt_page_own(page, g_ptr_array_free(lines, false));
}

static void build(struct pt_page *page)
{
    struct waiting_page *state = page->state;
    struct pt_filter following = page->snapshot->filter;

    *state = (struct waiting_page){0};
    pt_filter_follow_for(&following, page->screen->profile,
                         pt_snapshot_find_metric(page->snapshot, lists[PATH].metric));
    for (enum list list = 0; list < LISTS; list++) {
        state->snapshots[list] =
            list == PATH ? pt_screen_snapshot(page->screen, &following) : page->snapshot;
        state->metrics[list] = pt_snapshot_find_metric(state->snapshots[list], lists[list].metric);
    }
    if (page->subject != PT_NONE) {
        add_list(page, page->subject, INT_MAX);
        return;
    }
    find_answer(page);
    add_lists(page);
}

struct core_part {
    const char *name;
    const char *glyph;
    enum pt_role role;
    double cores;
};

static void draw_gauge(const struct core_part *parts, size_t count, double usable, int y)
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
    const struct core_part parts[] = {{"█ work ", "█", PT_ROLE_BAR, use->work},
                                      {"▄ idleness ", "▄", PT_ROLE_WARM, use->idleness},
                                      {"q queue ", "q", PT_ROLE_HOT, use->queued},
                                      {"▁ I/O ", "▁", PT_ROLE_LABEL, use->io},
                                      {"· unused ", "·", PT_ROLE_FAINT, use->unused}};
    struct pt_pen pen = pt_pen_at(y + 1);
    struct pt_item_bar bar = {0};

    if (use->usable > 0)
        draw_gauge(parts, G_N_ELEMENTS(parts), use->usable, y);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i].role != PT_ROLE_HOT || parts[i].cores >= 0.005)
            pt_item_bar_add(&bar, i < 3 ? 0 : (int)i - 1, parts[i].name, PT_ROLE_PLAIN, "%.2f",
                            parts[i].cores)
                ->label_role = parts[i].role;
    }
    if (use->spinning >= 0.005)
        pt_item_bar_add(&bar, 1, "spinning ", PT_ROLE_HOT, "%.2f", use->spinning);
    pt_pen_take(&pen, 1);
    pt_item_bar_draw(&bar, &pen, 3);
}

static void draw(struct pt_page *page, struct pt_area area)
{
    const struct waiting_page *state = page->state;

    for (int i = 0; i < state->answer_height && area.bottom - area.top > LEAST_FOR_TABLE; i++) {
        struct pt_pen pen = pt_pen_at(area.top++);

        pt_pen_format(&pen, PT_ROLE_STRONG, " %s", state->answer[i]);
    }
    if (page->subject == PT_NONE && area.bottom - area.top >= LEAST_FOR_TABLE + SUMMARY_HEIGHT) {
        draw_summary(page, area.top);
        area.top += SUMMARY_HEIGHT;
    }
    pt_table_draw(page, area);
}

static void detail(struct pt_page *page, const struct pt_entry *entry, int y)
{
    const struct pt_tree *tree = snapshot_of(page, entry)->tree;
    struct pt_pen pen = pt_pen_at(y + 1);

    pt_detail_draw_identity(page, entry, y);
    if (entry->kind == PT_ENTRY_DATUM)
        pt_pen_text(&pen, PT_ROLE_FAINT, " Enter shows who held it and who waited.");
    else if (entry->kind == PT_ENTRY_FUNCTION && g_str_equal(entry->name, "[nothing running]"))
        pt_pen_text(&pen, PT_ROLE_PLAIN,
                    " Threads waited while the others slept, were in I/O or waited too.");
    else if (entry->kind == PT_ENTRY_FUNCTION && entry->id == PT_FUNCTION_ROOT)
        pt_pen_text(&pen, PT_ROLE_PLAIN, " Time in threads that took no sample on the path.");
    else if (entry->kind == PT_ENTRY_FUNCTION)
        pt_detail_draw_path(page, tree,
                            pt_tree_hottest_node(tree, entry->id, metric_of(page, entry)),
                            "hot path", y + 1);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    const struct pt_entry *selected = pt_page_selected(page);

    if (!selected || (action != PT_ACTION_OPEN && action != PT_ACTION_ANNOTATE))
        return false;

    struct pt_entry entry = *selected;
    uint32_t metric = metric_of(page, &entry);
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
    .state_size = sizeof(struct waiting_page),
};
