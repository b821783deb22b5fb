/* Which view Enter or the key for annotation leads to, from the selected row. */
#include "src/profile/bounds.h"
#include "src/profile/branches.h"
#include "tui/views/views.h"

/* Holds the selection on its row, so that Esc comes back to it. */
static struct pt_page *open_on(struct pt_page *page, const struct pt_view *view, const char *title,
                               uint32_t subject)
{
    if (view == &pt_view_calls || view == &pt_view_lines)
        pt_profile_keep_function(page->screen->profile, subject);
    pt_page_select(page, page->cursor);
    return pt_screen_push(page->screen, view, title, subject);
}

/* "module+?" stands for whatever has no name yet, so its page would empty as the names arrive. */
static bool refuse_if_pending(struct pt_page *page, uint32_t id)
{
    const struct pt_function *function = pt_profile_function(page->screen->profile, id);
    bool pending = function->flags & PT_FUNCTION_UNNAMED && g_str_has_suffix(function->name, "+?");

    if (pending)
        pt_screen_say(page->screen, PT_ROLE_PLAIN,
                      "This row stands for code whose names have not been looked up.");
    return pending;
}

void pt_views_open(struct pt_page *page)
{
    const struct pt_entry *entry = pt_page_selected(page);

    if (!entry || entry->id == PT_NONE)
        return;

    uint32_t id = entry->id;
    switch (entry->kind) {
    case PT_ENTRY_FUNCTION:
        if (page->view == &pt_view_calls && page->subject == id)
            pt_views_annotate(page);
        else if (id != PT_FUNCTION_ROOT && !refuse_if_pending(page, id))
            open_on(page, &pt_view_calls, entry->name, id);
        break;
    case PT_ENTRY_THREAD:
        open_on(page, &pt_view_breakdown, entry->name, PT_NONE)->scope.thread = id;
        break;
    case PT_ENTRY_IMAGE:
        open_on(page, &pt_view_breakdown, entry->name, PT_NONE)->scope.image = id;
        break;
    case PT_ENTRY_DATUM:
        open_on(page, &pt_view_breakdown, entry->name, PT_NONE)->scope.datum = id;
        break;
    case PT_ENTRY_METRIC:
        open_on(page, &pt_view_breakdown, entry->name, PT_NONE);
        pt_screen_rank_by(page->screen, id);
        break;
    case PT_ENTRY_MORE:
        open_on(page, &pt_view_breakdown, "all", id);
        break;
    case PT_ENTRY_NOT_SAMPLED:
        open_on(page, &pt_view_notes, pt_view_notes.name, PT_NONE);
        break;
    default:
        break;
    }
}

void pt_views_annotate(struct pt_page *page)
{
    const struct pt_entry *entry = pt_page_selected(page);

    if (!entry || entry->kind != PT_ENTRY_FUNCTION ||
        pt_profile_function(page->screen->profile, entry->id)->image == PT_IMAGE_MARKERS) {
        pt_screen_say(page->screen, PT_ROLE_PLAIN, "Select a function to see its lines.");
        return;
    }
    if (refuse_if_pending(page, entry->id))
        return;

    bool named_above = page->view == &pt_view_calls && page->subject == entry->id;
    open_on(page, &pt_view_lines,
            named_above ? "lines" : pt_page_format(page, "%s lines", entry->name), entry->id);
}

void pt_views_open_instruction(struct pt_page *page, uint32_t location)
{
    uint32_t id = pt_branch_frame(page->screen->profile, location)->function;
    const struct pt_function *function = pt_profile_function(page->screen->profile, id);

    if (function->image == PT_IMAGE_MARKERS)
        pt_screen_say(page->screen, PT_ROLE_PLAIN, "This row stands for no one instruction.");
    else if (!refuse_if_pending(page, id))
        pt_code_show_instruction(open_on(page, &pt_view_lines, function->name, id), location);
}

void pt_views_follow(struct pt_page *page, enum pt_action action, uint32_t metric)
{
    if (action == PT_ACTION_OPEN)
        pt_views_open(page);
    else
        pt_views_annotate(page);
    if (page->screen->page == page)
        return;
    page->screen->page->metric_below = page->screen->metric;
    pt_screen_rank_by(page->screen, metric);
}
