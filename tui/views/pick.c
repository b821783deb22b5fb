/* The list from which the user chooses the thread, process or module that every view keeps to. */
#include "src/base/int_map.h"
#include "src/profile/programs.h"
#include "tui/views/views.h"

static uint32_t *choice_in(struct pt_filter *filter, enum pt_entry_kind kind)
{
    if (kind == PT_ENTRY_IMAGE)
        return &filter->image;
    return kind == PT_ENTRY_THREAD ? &filter->thread : &filter->process;
}

static void add_processes(struct pt_page *page)
{
    struct pt_rows *processes = pt_rows_of_processes(
        page->screen->profile, pt_snapshot_rows(page->snapshot, PT_ROWS_OF_THREADS, 0));

    pt_page_own(page, g_steal_pointer(&processes->cells));
    pt_page_add_rows(page, PT_ENTRY_PROCESS, processes, NULL);
    pt_rows_destroy(processes);
}

static void build(struct pt_page *page)
{
    struct pt_filter filter = pt_screen_filter(page->screen, NULL);

    /* The list must offer what the present choice leaves out. */
    *choice_in(&filter, page->subject) = PT_NONE;
    if (page->subject != PT_ENTRY_IMAGE)
        filter.followed = PT_NONE;
    if (page->subject == PT_ENTRY_PROCESS)
        filter.thread = PT_NONE;
    page->snapshot = pt_screen_snapshot(page->screen, &filter);

    struct pt_entry *all = pt_page_add_text(page, PT_ENTRY_TEXT, PT_ROLE_STRONG, "all");
    all->id = PT_NONE;
    all->self = all->total = pt_snapshot_totals(page->snapshot);
    if (page->subject == PT_ENTRY_PROCESS)
        add_processes(page);
    else
        pt_page_add_rows(page, page->subject,
                         pt_snapshot_rows(page->snapshot,
                                          page->subject == PT_ENTRY_THREAD ? PT_ROWS_OF_THREADS
                                                                           : PT_ROWS_OF_IMAGES,
                                          0),
                         NULL);
}

static bool act(struct pt_page *page, enum pt_action action)
{
    struct pt_screen *screen = page->screen;
    const struct pt_entry *entry = pt_page_selected(page);

    if (action != PT_ACTION_OPEN || !entry)
        return false;
    *choice_in(&screen->filter, page->subject) = entry->id;
    if (page->subject == PT_ENTRY_PROCESS)
        screen->filter.thread = PT_NONE;
    pt_screen_pop(screen);
    pt_screen_rebuild(screen);
    return true;
}

static const struct pt_view view = {
    .name = "Choose",
    .columns = PT_COLUMNS(&pt_column_share, &pt_column_bar, &pt_column_metrics, &pt_column_name,
                          &pt_column_place),
    .sort = &pt_column_share,
    .buttons = PT_BUTTONS({PT_ACTION_OPEN, "Choose"}),
    .build = build,
    .act = act,
};

/* The one that the selected row belongs to, or else the present choice. */
static uint32_t likely_choice(struct pt_screen *screen, enum pt_entry_kind kind)
{
    const struct pt_entry *entry = pt_page_selected(screen->page);

    if (entry && entry->kind == kind)
        return entry->id;
    if (entry && entry->kind == PT_ENTRY_FUNCTION && kind == PT_ENTRY_IMAGE)
        return pt_profile_function(screen->profile, entry->id)->image;
    if (entry && entry->kind == PT_ENTRY_THREAD && kind == PT_ENTRY_PROCESS)
        return pt_profile_thread(screen->profile, entry->id)->process;
    return *choice_in(&screen->filter, kind);
}

void pt_pick_open(struct pt_screen *screen, enum pt_entry_kind kind)
{
    uint32_t id = likely_choice(screen, kind);
    const char *title = kind == PT_ENTRY_THREAD  ? "choose a thread"
                        : kind == PT_ENTRY_IMAGE ? "choose a module"
                                                 : "choose a process";

    if (screen->page->view == &view || screen->page->view->document)
        pt_screen_pop(screen);
    pt_page_select_key(pt_screen_push(screen, &view, title, kind), pt_int_pair(kind, id));
}
