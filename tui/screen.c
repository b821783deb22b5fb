#include "tui/screen.h"

#include "tui/views/views.h"

#define MOST_SNAPSHOTS 4
/* From these sizes on, a user may notice the wait. */
#define MANY_SAMPLES 50000
#define MANY_NODES 400000

struct pt_screen *pt_screen_create(struct pt_profile *profile,
                                   const struct pt_tui_controls *controls)
{
    struct pt_screen *screen = g_new(struct pt_screen, 1);

    *screen = (struct pt_screen){
        .profile = profile,
        .controls = controls ? *controls : (struct pt_tui_controls){0},
        .tabs = g_ptr_array_new_with_free_func((GDestroyNotify)pt_page_destroy),
        .snapshots = g_ptr_array_new_with_free_func((GDestroyNotify)pt_snapshot_destroy),
        .filter = PT_FILTER_ALL,
        .filter_text = g_string_new(NULL),
        .search_text = g_string_new(NULL),
        .typed_text = g_string_new(NULL),
        .spots = g_array_new(FALSE, FALSE, sizeof(struct pt_spot)),
    };
    pt_profile_lock(profile);
    screen->metric = pt_profile_leading_metric(profile);
    pt_profile_unlock(profile);
    for (const struct pt_tab *tab = pt_tabs; tab->view; tab++)
        g_ptr_array_add(screen->tabs, pt_page_create(screen, tab->view));
    screen->page = screen->tabs->pdata[0];
    return screen;
}

void pt_screen_destroy(struct pt_screen *screen)
{
    pt_screen_show_tab(screen, 0);
    g_ptr_array_unref(screen->tabs);
    g_ptr_array_unref(screen->snapshots);
    g_string_free(screen->filter_text, TRUE);
    g_string_free(screen->search_text, TRUE);
    g_string_free(screen->typed_text, TRUE);
    g_array_unref(screen->spots);
    g_free(screen->ended);
    g_free(screen->recording);
    g_free(screen->message);
    g_free(screen);
}

uint32_t pt_screen_weight(const struct pt_screen *screen)
{
    bool ratio = screen->metric &&
                 pt_profile_metric(screen->profile, screen->metric)->kind == PT_METRIC_DERIVED;

    return ratio ? 0 : screen->metric;
}

void pt_screen_rank_by(struct pt_screen *screen, uint32_t metric)
{
    screen->metric = metric;
    pt_screen_rebuild(screen);
}

struct pt_filter pt_screen_filter(const struct pt_screen *screen, const struct pt_scope *scope)
{
    struct pt_filter filter = screen->filter;
    struct pt_span span = pt_period_shown(&screen->period);

    filter.from = span.from;
    filter.to = span.to;
    if (scope) {
        filter.thread = scope->thread == PT_NONE ? filter.thread : scope->thread;
        filter.image = scope->image == PT_NONE ? filter.image : scope->image;
        filter.datum = scope->datum;
    }
    return filter;
}

static bool same_filter(const struct pt_filter *left, const struct pt_filter *right)
{
    return left->from == right->from && left->to == right->to && left->process == right->process &&
           left->thread == right->thread && left->image == right->image &&
           left->datum == right->datum && left->hide_glue == right->hide_glue;
}

static struct pt_snapshot *find_snapshot(const struct pt_screen *screen,
                                         const struct pt_filter *filter)
{
    for (guint i = 0; i < screen->snapshots->len; i++) {
        struct pt_snapshot *snapshot = screen->snapshots->pdata[i];

        if (same_filter(&snapshot->filter, filter) &&
            (screen->metric < snapshot->metric_count || !screen->metric))
            return snapshot;
    }
    return NULL;
}

struct pt_snapshot *pt_screen_snapshot(struct pt_screen *screen, const struct pt_filter *filter)
{
    struct pt_snapshot *snapshot = find_snapshot(screen, filter);

    if (!snapshot) {
        snapshot = pt_snapshot_create(screen->profile, filter);
        g_ptr_array_add(screen->snapshots, snapshot);
    }
    return snapshot;
}

static bool takes_a_while(const struct pt_screen *screen, const struct pt_view *view,
                          const struct pt_filter *filter)
{
    const struct pt_snapshot *snapshot = find_snapshot(screen, filter);

    if (!snapshot)
        return pt_filter_most_samples(filter, screen->profile) >= MANY_SAMPLES;
    return view->weighs_stacks && snapshot->tree->count >= MANY_NODES &&
           (screen->filter_text->len || (view->reveals_matches && screen->search_text->len));
}

void pt_screen_announce_work(struct pt_screen *screen, const struct pt_view *view,
                             const struct pt_filter *filter)
{
    if (!screen->awaited || !takes_a_while(screen, view, filter))
        return;

    struct pt_pen pen = pt_pen_at(LINES - 1);
    pt_pen_right(&pen, PT_ROLE_BADGE, " Working… ");
    pt_profile_unlock(screen->profile);
    refresh();
    pt_profile_lock(screen->profile);
}

bool pt_screen_work_ahead(struct pt_screen *screen)
{
    struct pt_filter filter = pt_screen_filter(screen, NULL);
    struct pt_snapshot *snapshot = find_snapshot(screen, &filter);

    return snapshot && (!pt_screen_is_live(screen) || screen->period.paused) &&
           snapshot->quality.samples >= MANY_SAMPLES &&
           pt_snapshot_work_ahead(snapshot, pt_screen_weight(screen));
}

void pt_screen_rebuild(struct pt_screen *screen)
{
    for (struct pt_page *page = screen->page; page; page = page->below)
        pt_page_invalidate(page);
    for (guint i = 0; i < screen->tabs->len; i++)
        pt_page_invalidate(screen->tabs->pdata[i]);
    /* The first one, of the whole profile as a rule, is the dearest to make again. */
    while (screen->snapshots->len > MOST_SNAPSHOTS)
        g_ptr_array_remove_index(screen->snapshots, 1);
}

void pt_screen_refresh(struct pt_screen *screen)
{
    pt_screen_rebuild(screen);
    g_ptr_array_set_size(screen->snapshots, 0);
    pt_period_advance(&screen->period, screen->profile);
}

void pt_screen_show_tab(struct pt_screen *screen, guint tab)
{
    while (screen->page->below)
        pt_screen_pop(screen);
    screen->tab = tab;
    screen->page = screen->tabs->pdata[tab];
}

struct pt_page *pt_screen_push(struct pt_screen *screen, const struct pt_view *view,
                               const char *title, uint32_t subject)
{
    struct pt_page *page = pt_page_create(screen, view);

    page->below = screen->page;
    page->scope = screen->page->scope;
    page->title = g_strdup(title);
    page->subject = subject;
    screen->page = page;
    return page;
}

void pt_screen_pop(struct pt_screen *screen)
{
    struct pt_page *page = screen->page;

    screen->page = page->below;
    pt_page_destroy(page);
    if (screen->snapshots->len > MOST_SNAPSHOTS)
        pt_screen_rebuild(screen);
}

void pt_screen_say(struct pt_screen *screen, enum pt_role role, const char *format, ...)
{
    va_list arguments;

    g_free(screen->message);
    va_start(arguments, format);
    screen->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    screen->message_role = role;
}

void pt_screen_ask(struct pt_screen *screen, const struct pt_question *question, GString *answer)
{
    screen->question = question;
    screen->answer = answer;
}

struct pt_spot *pt_screen_add_spot(struct pt_screen *screen, const struct pt_pen *pen, int from,
                                   enum pt_action action)
{
    struct pt_spot spot = {
        .place = {.y = pen->y, .x = from, .end = pen->x}, .action = action, .argument = PT_NONE};

    g_array_append_val(screen->spots, spot);
    return &g_array_index(screen->spots, struct pt_spot, screen->spots->len - 1);
}

void pt_screen_add_strip_spots(struct pt_screen *screen, const struct pt_strip *strip)
{
    for (const struct pt_item *item = strip->items; item < strip->items + strip->count; item++)
        if (item->action)
            pt_screen_add_spot(screen, &(struct pt_pen){.y = item->place.y, .x = item->place.end},
                               item->place.x, item->action);
}
