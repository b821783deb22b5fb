/* The list of processes that the user chooses a target from. */
#include "src/base/clock.h"
#include "tui/columns.h"
#include "tui/item_bar.h"
#include "tui/process_table.h"
#include "tui/prompt.h"
#include "tui/tui.h"

#define FIRST_INTERVAL (200 * PT_MILLISECOND)
#define INTERVAL (1500 * PT_MILLISECOND)
#define FIRST_ROW 2

struct chooser {
    GArray *processes;
    GPtrArray *shown; /* those that match the search */
    GString *search;
    bool typing;
    uint32_t selected; /* a pid; or 0 for whichever is first */
    int cursor;
    int top;
    struct pt_item_bar buttons;
    bool done;
    int ending_signal;
};

static int list_height(void)
{
    return MAX(LINES - FIRST_ROW - 1, 1);
}

static void list_matches(struct chooser *chooser)
{
    g_ptr_array_set_size(chooser->shown, 0);
    chooser->cursor = 0;
    for (guint i = 0; i < chooser->processes->len; i++) {
        struct pt_running_process *process =
            &g_array_index(chooser->processes, struct pt_running_process, i);
        g_autofree char *text =
            g_strdup_printf("%u %s %s", process->pid, process->user, process->command);

        if (!strcasestr(text, chooser->search->str))
            continue;
        if (process->pid == chooser->selected)
            chooser->cursor = chooser->shown->len;
        g_ptr_array_add(chooser->shown, process);
    }
}

static void select_row(struct chooser *chooser, int index)
{
    const struct pt_running_process *process = NULL;

    if (chooser->shown->len)
        process = chooser->shown->pdata[CLAMP(index, 0, (int)chooser->shown->len - 1)];
    chooser->selected = process ? process->pid : 0;
}

static void draw_process(const struct chooser *chooser, int index)
{
    const struct pt_running_process *process = chooser->shown->pdata[index];
    enum pt_role role = process->ours ? PT_ROLE_PLAIN : PT_ROLE_FAINT;
    struct pt_pen pen = pt_pen_at(FIRST_ROW + index - chooser->top);

    pen.selected = index == chooser->cursor;
    pt_pen_format(&pen, role, "%8u %-9.9s ", process->pid, process->user);
    pt_pen_format(&pen, process->cpu >= 0.05 ? PT_ROLE_GOOD : role, "%6s ",
                  pt_format_share(process->cpu).text);
    pt_pen_format(&pen, role, "%7u  %s", process->threads, process->command);
    pt_pen_fill(&pen, role, " ");
}

static void draw(struct chooser *chooser)
{
    static const struct pt_button buttons[] = {
        {PT_ACTION_OPEN, "Profile"}, {PT_ACTION_SEARCH, "Search"}, {PT_ACTION_QUIT, "Quit"}};
    struct pt_pen pen = pt_pen_at(0);
    int count = chooser->shown->len;

    erase();
    pt_pen_text(&pen, PT_ROLE_STRONG, " Choose a process to profile");
    pt_pen_format(&pen, PT_ROLE_FAINT, "   %d of %u   ", count, chooser->processes->len);
    pt_pen_text(&pen, PT_ROLE_WARNING, chooser->search->str);
    pen = pt_pen_at(1);
    pt_pen_text(&pen, PT_ROLE_TITLES, "     PID User        CPU▼ Threads  Command");
    pt_pen_fill(&pen, PT_ROLE_TITLES, " ");
    chooser->top = CLAMP(chooser->top, chooser->cursor - list_height() + 1, chooser->cursor);
    chooser->top = CLAMP(chooser->top, 0, MAX(count - list_height(), 0));
    for (int i = chooser->top; i < MIN(count, chooser->top + list_height()); i++)
        draw_process(chooser, i);

    chooser->buttons.count = 0;
    if (chooser->typing) {
        pt_prompt_draw("Search", chooser->search, "Enter profiles the selected one, Esc clears");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(buttons); i++)
        pt_item_bar_add_button(&chooser->buttons, 0, buttons[i]);
    pen = pt_pen_at(LINES - 1);
    pt_item_bar_draw(&chooser->buttons, &pen, 2);
}

static void act(struct chooser *chooser, enum pt_action action)
{
    int stride = pt_keys_stride(action, list_height());

    if (stride || action == PT_ACTION_OPEN) {
        select_row(chooser, chooser->cursor + stride);
        chooser->done = !stride && chooser->selected;
    } else if (action == PT_ACTION_SEARCH || action == PT_ACTION_FILTER) {
        chooser->typing = true;
    } else if (action == PT_ACTION_QUIT || action == PT_ACTION_BACK) {
        chooser->selected = 0;
        chooser->done = true;
    }
}

static void press_key(struct chooser *chooser, int key)
{
    enum pt_prompt_result result =
        chooser->typing ? pt_prompt_edit(chooser->search, key) : PT_PROMPT_IGNORED;

    if (result == PT_PROMPT_CANCELLED)
        chooser->typing = false;
    else if (result != PT_PROMPT_EDITED)
        act(chooser, pt_keys_find(key));
}

static void click(struct chooser *chooser, struct pt_input input)
{
    int index = chooser->top + input.y - FIRST_ROW;

    for (int i = 0; i < chooser->buttons.count; i++) {
        const struct pt_item *button = &chooser->buttons.items[i];

        if (pt_pen_covers(&button->place, input.x, input.y))
            act(chooser, button->action);
    }
    if (input.y < FIRST_ROW || input.y >= LINES - 1 || index >= (int)chooser->shown->len)
        return;
    select_row(chooser, index);
    chooser->done = index == chooser->cursor;
}

static void run(struct chooser *chooser)
{
    for (uint64_t due = pt_now() + FIRST_INTERVAL; !chooser->done;) {
        if (pt_now() >= due) {
            g_autoptr(GArray) earlier = chooser->processes;

            chooser->processes = pt_process_table_read(earlier);
            due = pt_now() + INTERVAL;
        }
        list_matches(chooser);
        draw(chooser);

        struct pt_input input = pt_console_wait(due);
        chooser->ending_signal = input.kind == PT_INPUT_END ? input.code : 0;
        if (input.kind == PT_INPUT_KEY)
            press_key(chooser, input.code);
        else if (input.kind == PT_INPUT_PRESS)
            click(chooser, input);
        else if (input.kind == PT_INPUT_WHEEL)
            select_row(chooser, chooser->cursor + input.code);
        else if (input.kind == PT_INPUT_END)
            act(chooser, PT_ACTION_QUIT);
    }
}

struct pt_error *pt_tui_choose_process(uint32_t *pid, int *ending_signal)
{
    struct pt_error *error = pt_console_open();

    *pid = 0;
    if (error)
        return error;

    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GString) search = g_string_new(NULL);
    struct chooser chooser = {
        .processes = pt_process_table_read(NULL), .shown = shown, .search = search};

    run(&chooser);
    pt_console_close();
    g_array_unref(chooser.processes);
    *pid = chooser.selected;
    *ending_signal = chooser.ending_signal;
    return NULL;
}
