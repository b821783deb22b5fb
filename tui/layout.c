#include "tui/layout.h"

#include "tui/header.h"
#include "tui/idle_key.h"
#include "tui/note_line.h"
#include "tui/prompt.h"
#include "tui/table.h"
#include "tui/topdown.h"
#include "tui/views/views.h"

/* Below these heights, the trimmings give way to the rows. */
#define LEAST_FOR_BAR 3
#define LEAST_FOR_HEADER 6
#define LEAST_FOR_TABS 9
#define LEAST_FOR_DETAIL 14

#define POSITION_WIDTH 12

static void draw_position(const struct pt_page *page, struct pt_pen *pen)
{
    g_autofree char *text = g_strdup_printf("%d/%d ", page->cursor + 1, pt_page_count(page));

    if (page->view->columns && pt_page_count(page) && pt_pen_measure(text) < pt_pen_room(pen))
        pt_pen_right(pen, PT_ROLE_FAINT, text);
}

/* How many spaces each tab can have, of those before, within and after " 1 Functions ". */
static int spaces_for_tabs(const struct pt_screen *screen)
{
    int room = COLS, count = 0;

    for (guint i = 0; pt_tabs[i].view; i++) {
        if (pt_tab_is_shown(screen, i)) {
            room -= 1 + pt_pen_measure(pt_tabs[i].view->name);
            count++;
        }
    }
    return room >= 3 * count + POSITION_WIDTH ? 3 : room >= 2 * count ? 2 : room >= count;
}

/* Without room even for one space, only the current tab keeps its name. */
static void draw_tabs(struct pt_screen *screen, int y)
{
    struct pt_pen pen = pt_pen_at(y);
    int spaces = spaces_for_tabs(screen);

    for (guint i = 0; pt_tabs[i].view; i++) {
        bool current = i == screen->tab;
        int from = pen.x;

        if (!pt_tab_is_shown(screen, i))
            continue;
        pt_pen_format(&pen, current ? PT_ROLE_SELECTED : PT_ROLE_LABEL, " %c%s", pt_tabs[i].key,
                      spaces == 1 ? "" : " ");
        if (current || spaces)
            pt_pen_format(&pen, current ? PT_ROLE_SELECTED : PT_ROLE_PLAIN, "%s%s",
                          pt_tabs[i].view->name, spaces == 3 ? " " : "");
        pt_screen_add_click_area(screen, &pen, from, PT_ACTION_VIEW)->argument = pt_tabs[i].key;
    }
    draw_position(screen->page, &pen);
}

static void add_filter(struct pt_item_bar *bar, struct pt_page *page, const char *label,
                       enum pt_entry_kind kind, uint32_t id)
{
    if (id != PT_NONE)
        pt_item_bar_add(bar, 0, label, PT_ROLE_WARNING, "%s",
                        pt_page_describe(page, kind, id).name);
}

static bool draw_filters(struct pt_screen *screen, int y)
{
    const struct pt_period *period = &screen->period;
    struct pt_item_bar bar = {0};
    struct pt_pen pen = pt_pen_at(y);

    add_filter(&bar, screen->page, "process ", PT_ENTRY_PROCESS, screen->filter.process);
    add_filter(&bar, screen->page, "thread ", PT_ENTRY_THREAD, screen->filter.thread);
    add_filter(&bar, screen->page, "module ", PT_ENTRY_IMAGE, screen->filter.image);
    if (screen->filter.hide_glue)
        pt_item_bar_add(&bar, 0, "frames ", PT_ROLE_WARNING, "outside the runtime's internals");
    if (screen->filter_text->len)
        pt_item_bar_add(&bar, 0, "text ", PT_ROLE_WARNING, "%s", screen->filter_text->str);
    if (period->range.to)
        pt_item_bar_add(&bar, 0, "time ", PT_ROLE_WARNING, "%.2f to %.2f s",
                        pt_period_seconds(period, period->range.from),
                        pt_period_seconds(period, period->range.to));
    if (!bar.count)
        return false;
    pt_item_bar_add_button(&bar, 1, (struct pt_button){PT_ACTION_CLEAR, "Clear"});
    pt_pen_text(&pen, PT_ROLE_STRONG, " Only ");
    pt_item_bar_draw(&bar, &pen, 3);
    pt_screen_add_bar_areas(screen, &bar);
    return true;
}

static void draw_trail(struct pt_screen *screen, int y)
{
    g_autoptr(GString) trail = g_string_new(NULL);
    struct pt_pen pen = pt_pen_at(y);

    for (const struct pt_page *page = screen->page->below; page; page = page->below) {
        g_string_prepend(trail, " › ");
        g_string_prepend(trail, page->title ? page->title : page->view->name);
    }
    pt_pen_take(&pen, 1);

    struct pt_pen above = pt_pen_take(
        &pen, MIN(pt_pen_measure(trail->str),
                  MAX(COLS / 4, pt_pen_room(&pen) - pt_pen_measure(screen->page->title))));
    pt_pen_tail(&above, PT_ROLE_LABEL, trail->str);
    pt_screen_add_click_area(screen, &above, 0, PT_ACTION_BACK);
    pt_pen_name(&pen, PT_ROLE_STRONG, screen->page->title);
}

static void draw_buttons(struct pt_screen *screen, int y)
{
    const struct pt_page *page = screen->page;
    struct pt_pen pen = pt_pen_at(y);
    struct pt_item_bar bar = {0};
    bool live = pt_screen_is_live(screen), document = page->view->document;
    const struct {
        bool offered;
        int optional;
        struct pt_button button;
    } common[] = {
        {true, 3, {PT_ACTION_SEARCH, "Search"}},
        {!document, 5, {PT_ACTION_FILTER, "Filter"}},
        {!document, page->snapshot->metric_count > 2 ? 2 : 11, {PT_ACTION_NEXT_METRIC, "Counter"}},
        {page->sort && page->view->columns, 7, {PT_ACTION_SORT, "Sort"}},
        {!document, 10, {PT_ACTION_PICK_THREAD, "Thread"}},
        {live, 9, {PT_ACTION_WINDOW, "Window"}},
        {screen->controls.command_output, 4, {PT_ACTION_OUTPUT, "Output"}},
        {screen->controls.record, 6, {PT_ACTION_RECORD, screen->recording ? "Stop" : "Record"}},
        {live,
         screen->period.paused ? 1 : 4,
         {PT_ACTION_PAUSE, screen->period.paused ? "Resume" : "Pause"}},
        {live, 8, {PT_ACTION_RESET, "Reset"}},
        {true, 0, {PT_ACTION_QUIT, "Quit"}},
    };

    pt_item_bar_add_button(&bar, 0, (struct pt_button){PT_ACTION_HELP, "Help"});
    if (page->below)
        pt_item_bar_add_button(&bar, 1, (struct pt_button){PT_ACTION_BACK, "Back"});
    for (const struct pt_button *own = page->view->buttons; own && own->action; own++)
        if (live || (own->action != PT_ACTION_ADD_EVENTS && own->action != PT_ACTION_DROP_EVENT))
            pt_item_bar_add_button(&bar, own->action == PT_ACTION_ANNOTATE ? 4 : 1, *own);
    for (size_t i = 0; i < G_N_ELEMENTS(common); i++)
        if (common[i].offered)
            pt_item_bar_add_button(&bar, common[i].optional, common[i].button);
    pt_item_bar_draw(&bar, &pen, 2);
    pt_screen_add_bar_areas(screen, &bar);
}

static void draw_top(struct pt_screen *screen, struct pt_area *area)
{
    struct pt_filter filter = pt_screen_filter(screen, NULL);

    if (LINES >= LEAST_FOR_HEADER) {
        struct pt_snapshot *snapshot = pt_screen_snapshot(screen, &filter);

        pt_header_draw_target(screen, snapshot, area->top++);
        pt_header_draw_quality(screen, snapshot, area->top++);
        area->top += pt_header_draw_deadlock(screen, snapshot, area->top,
                                             screen->page->view->document ? 0 : LINES * 3 / 10);
        if (LINES >= LEAST_FOR_DETAIL && !screen->page->view->document)
            area->top += pt_topdown_draw_header(screen, snapshot, area->top);
    }
    if (LINES < LEAST_FOR_TABS)
        return;
    draw_tabs(screen, area->top++);
    area->top += draw_filters(screen, area->top);
    if (screen->page->below && screen->page->view != &pt_view_help)
        draw_trail(screen, area->top++);
}

static void draw_bottom(struct pt_screen *screen, struct pt_area *area)
{
    if (screen->question)
        pt_prompt_draw(screen->question->label, screen->answer, screen->question->hint);
    else if (LINES >= LEAST_FOR_BAR)
        draw_buttons(screen, LINES - 1);
    area->bottom -= screen->question || LINES >= LEAST_FOR_BAR;
    if (screen->ended && LINES >= LEAST_FOR_HEADER) {
        struct pt_pen pen = pt_pen_at(--area->bottom);

        pt_pen_format(&pen, PT_ROLE_BADGE, " Ended: %s", screen->ended);
        pt_pen_fill(&pen, PT_ROLE_BADGE, " ");
    }
    if (LINES >= LEAST_FOR_DETAIL && !screen->page->view->document)
        area->bottom -= pt_note_line_draw(screen, area->bottom);
}

/* Over whatever is there, so that the rows do not jump. */
static void draw_message(const struct pt_screen *screen)
{
    g_auto(GStrv) lines = g_strsplit(screen->message, "\n", 0);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);

    for (char **line = lines; *line; line++)
        pt_pen_wrap(*line, COLS - 1, rows);
    for (guint i = 0; i < rows->len; i++) {
        struct pt_pen pen = pt_pen_at(LINES - 1 - (int)(rows->len - i));

        pt_pen_format(&pen, screen->message_role, " %s", (char *)rows->pdata[i]);
        pt_pen_fill(&pen, PT_ROLE_PLAIN, " ");
    }
}

static const char *reason_for_no_rows(const struct pt_page *page)
{
    if (page->view->empty)
        return page->view->empty;
    if (page->snapshot->quality.samples)
        return "Nothing passes the filters.";
    if (pt_screen_is_live(page->screen) && !page->screen->period.paused)
        return "Waiting for samples. A target that is idle gives none.";
    return "No samples in this stretch of time. The key w shows another.";
}

static void draw_page(struct pt_page *page, struct pt_area area)
{
    const struct pt_view *view = page->view;

    if (view->detail && LINES >= LEAST_FOR_DETAIL) {
        area.bottom -= view->detail_height;
        if (pt_page_selected(page))
            view->detail(page, pt_page_selected(page), area.bottom);
    }
    page->area = area;
    if (!view->draw)
        pt_table_draw(page, area);
    else if (pt_page_count(page))
        view->draw(page, area);
    if (!pt_page_count(page)) {
        struct pt_pen pen = pt_pen_at(MIN(page->area.top + 1, area.bottom - 1));

        pt_pen_format(&pen, PT_ROLE_FAINT, "  %s", reason_for_no_rows(page));
    }
}

void pt_layout_draw(struct pt_screen *screen)
{
    struct pt_area area = {0, LINES};

    pt_page_prepare(screen->page);
    g_array_set_size(screen->click_areas, 0);
    erase();
    draw_top(screen, &area);
    draw_bottom(screen, &area);
    draw_page(screen->page, area);
    pt_idle_key_notice(screen);
    if (screen->message)
        draw_message(screen);
}
