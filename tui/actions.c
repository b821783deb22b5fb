#include "tui/actions.h"

#include "tui/columns.h"
#include "tui/control_actions.h"
#include "tui/prompt.h"
#include "tui/table.h"
#include "tui/views/views.h"

static void search_from(struct pt_screen *screen, int offset, int direction)
{
    struct pt_page *page = screen->page;
    const char *text = screen->search_text->str;

    if (*text && !pt_page_search(page, text, page->cursor + offset, direction))
        pt_screen_say(screen, PT_ROLE_WARNING, "No match for '%s'.", text);
}

static void search_as_typed(struct pt_screen *screen)
{
    if (screen->page->view->reveals_matches) {
        pt_page_invalidate(screen->page);
        pt_page_prepare(screen->page);
    }
    search_from(screen, 0, 1);
}

static const struct pt_question search_question = {
    "Search", "Enter keeps it for n and N, Esc clears it", search_as_typed, NULL};
static const struct pt_question filter_question = {"Filter", "Enter keeps it, Esc clears it",
                                                   pt_screen_rebuild, NULL};

static void clear_filters(struct pt_screen *screen)
{
    screen->filter = PT_FILTER_ALL;
    screen->period.range = (struct pt_span){0};
    g_string_truncate(screen->filter_text, 0);
    g_string_truncate(screen->search_text, 0);
    pt_screen_rebuild(screen);
}

static void go_back(struct pt_screen *screen)
{
    if (screen->page->below) {
        pt_screen_pop(screen);
    } else if (screen->search_text->len || screen->filter_text->len) {
        g_string_truncate(screen->search_text->len ? screen->search_text : screen->filter_text, 0);
        pt_screen_rebuild(screen);
    } else {
        clear_filters(screen);
    }
}

static void show_view(struct pt_screen *screen, int key)
{
    for (guint tab = 0; pt_tabs[tab].view; tab++)
        if (pt_tabs[tab].key == key && pt_tab_is_shown(screen, tab))
            pt_screen_show_tab(screen, tab);
}

static void step_view(struct pt_screen *screen, int direction)
{
    guint tab = screen->tab, count = screen->tabs->len;

    do
        tab = (tab + count + direction) % count;
    while (!pt_tab_is_shown(screen, tab));
    pt_screen_show_tab(screen, tab);
}

static void step_metric(struct pt_screen *screen, int direction)
{
    const struct pt_snapshot *snapshot = screen->page->snapshot;
    uint32_t count = snapshot->metric_count, metric = screen->metric;

    for (uint32_t steps = 1; steps < count; steps++) {
        metric = (metric + count + direction) % count;
        if (pt_snapshot_has_values(snapshot, metric)) {
            pt_screen_rank_by(screen, metric);
            return;
        }
    }
}

static void toggle_internals(struct pt_screen *screen)
{
    if (!screen->filter.hide_glue && !pt_profile_has_glue(screen->profile)) {
        pt_screen_say(screen, PT_ROLE_PLAIN,
                      "H hides the frames of an interpreter, a JVM or V8; there are none here.");
        return;
    }
    screen->filter.hide_glue = !screen->filter.hide_glue;
    pt_screen_rebuild(screen);
}

static void sort(struct pt_screen *screen, bool reverse)
{
    struct pt_page *page = screen->page;

    if (!page->sort || !page->view->columns)
        pt_screen_say(screen, PT_ROLE_PLAIN, "These rows have an order of their own.");
    else if (reverse)
        pt_table_sort_by(page, page->sort);
    else
        pt_table_sort_by_next(page);
}

/* The same key closes it again. */
static void toggle_page(struct pt_screen *screen, const struct pt_view *view)
{
    bool same = screen->page->view == view;

    if (screen->page->view->document)
        pt_screen_pop(screen);
    if (!same)
        pt_screen_push(screen, view, view->name, PT_NONE);
}

static bool change_what_is_shown(struct pt_screen *screen, enum pt_action action)
{
    switch (action) {
    case PT_ACTION_NEXT_METRIC:
    case PT_ACTION_PREVIOUS_METRIC:
        step_metric(screen, action == PT_ACTION_NEXT_METRIC ? 1 : -1);
        return true;
    case PT_ACTION_SORT:
    case PT_ACTION_REVERSE:
        sort(screen, action == PT_ACTION_REVERSE);
        return true;
    case PT_ACTION_VALUES:
        screen->counts = !screen->counts;
        return true;
    case PT_ACTION_MORE_COLUMNS:
        screen->metrics_offset += screen->metrics_shown;
        return true;
    case PT_ACTION_SEARCH:
        pt_screen_ask(screen, &search_question, g_string_truncate(screen->search_text, 0));
        return true;
    case PT_ACTION_NEXT_MATCH:
        search_from(screen, 1, 1);
        return true;
    case PT_ACTION_PREVIOUS_MATCH:
        search_from(screen, -1, -1);
        return true;
    case PT_ACTION_FILTER:
        pt_screen_ask(screen, &filter_question, screen->filter_text);
        return true;
    case PT_ACTION_HIDE_GLUE:
        toggle_internals(screen);
        return true;
    case PT_ACTION_CLEAR:
        clear_filters(screen);
        return true;
    default:
        return false;
    }
}

static bool change_page(struct pt_screen *screen, enum pt_action action)
{
    switch (action) {
    case PT_ACTION_OPEN:
        pt_views_open(screen->page);
        return true;
    case PT_ACTION_ANNOTATE:
        pt_views_annotate(screen->page);
        return true;
    case PT_ACTION_BACK:
        go_back(screen);
        return true;
    case PT_ACTION_NEXT_VIEW:
    case PT_ACTION_PREVIOUS_VIEW:
        step_view(screen, action == PT_ACTION_NEXT_VIEW ? 1 : -1);
        return true;
    case PT_ACTION_PICK_THREAD:
        pt_pick_open(screen, PT_ENTRY_THREAD);
        return true;
    case PT_ACTION_PICK_PROCESS:
        pt_pick_open(screen, PT_ENTRY_PROCESS);
        return true;
    case PT_ACTION_PICK_MODULE:
        pt_pick_open(screen, PT_ENTRY_IMAGE);
        return true;
    case PT_ACTION_OUTPUT:
        toggle_page(screen, &pt_view_output);
        return true;
    case PT_ACTION_NOTES:
        toggle_page(screen, &pt_view_notes);
        return true;
    case PT_ACTION_DEADLOCKS:
        toggle_page(screen, &pt_view_deadlocks);
        return true;
    case PT_ACTION_HELP:
        toggle_page(screen, &pt_view_help);
        return true;
    default:
        return false;
    }
}

static void act(struct pt_screen *screen, enum pt_action action, int key)
{
    struct pt_page *page = screen->page;
    int stride = pt_keys_stride(action, page->area.bottom - page->area.top);

    if (page->view->act && page->view->act(page, action))
        return;
    if (stride) {
        pt_page_move(page, stride);
        /* Home goes back to watching whichever row is first. */
        page->pinned &= action != PT_ACTION_FIRST || !page->sort;
    } else if (action == PT_ACTION_VIEW) {
        show_view(screen, key);
    } else if (action == PT_ACTION_QUIT) {
        screen->quit = true;
    } else if (!change_page(screen, action) && !change_what_is_shown(screen, action)) {
        pt_control_actions_handle(screen, action);
    }
}

static void answer(struct pt_screen *screen, int key)
{
    const struct pt_question *question = screen->question;
    enum pt_prompt_result result = pt_prompt_edit(screen->answer, key);

    if (result == PT_PROMPT_IGNORED) {
        if (key == KEY_UP || key == KEY_DOWN)
            act(screen, pt_keys_find(key), key);
        else if (key == KEY_F(3))
            search_from(screen, 1, 1);
        return;
    }
    if (result != PT_PROMPT_EDITED)
        screen->question = NULL;

    void (*follow)(struct pt_screen *) =
        result == PT_PROMPT_ACCEPTED ? question->accepted : question->edited;
    if (follow)
        follow(screen);
}

static bool click_on_area(struct pt_screen *screen, struct pt_input input)
{
    for (guint i = 0; i < screen->click_areas->len; i++) {
        struct pt_click_area area = g_array_index(screen->click_areas, struct pt_click_area, i);

        if (!pt_pen_covers(&area.place, input.x, input.y))
            continue;
        if (area.column == &pt_column_metrics)
            pt_screen_rank_by(screen, area.argument);
        else if (area.column)
            pt_table_sort_by(screen->page, area.column);
        else
            act(screen, area.action, area.argument);
        return true;
    }
    return false;
}

/* A click selects a row, and a click on the selected row opens it. */
static void click(struct pt_screen *screen, struct pt_input input)
{
    struct pt_page *page = screen->page;
    bool press = input.kind == PT_INPUT_PRESS;

    if ((press && click_on_area(screen, input)) ||
        (page->view->click && page->view->click(page, input)))
        return;

    int index = page->top + input.y - page->area.top;
    if (!press || input.y < page->area.top || input.y >= page->area.bottom ||
        index >= pt_page_count(page))
        return;
    if (index == page->cursor)
        act(screen, PT_ACTION_OPEN, 0);
    else
        pt_page_select(page, index);
}

void pt_actions_handle(struct pt_screen *screen, struct pt_input input)
{
    if (input.kind == PT_INPUT_RESIZE) {
        pt_screen_rebuild(screen);
        return;
    }
    pt_page_prepare(screen->page);
    if (input.kind != PT_INPUT_RELEASE)
        g_clear_pointer(&screen->message, g_free);
    if (input.kind == PT_INPUT_WHEEL) {
        for (int i = 0; i < abs(input.code); i++)
            act(screen, input.code < 0 ? PT_ACTION_UP : PT_ACTION_DOWN, 0);
    } else if (input.kind != PT_INPUT_KEY) {
        screen->question = NULL;
        click(screen, input);
    } else if (screen->question) {
        answer(screen, input.code);
    } else {
        enum pt_action action = pt_keys_find(input.code);

        /* The end of a list speaks for itself, and terminals send codes that nobody typed. */
        if (action ? !pt_keys_stride(action, 1) : input.code > ' ' && input.code <= '~')
            screen->pressed = input.code;
        act(screen, action, input.code);
    }
}
