#include "tui/screen.h"

#include "src/profile/critical_path.h"

#define MANY_NODES 400000 /* as PT_MANY_SAMPLES */

uint32_t pt_screen_weight(const struct pt_screen *screen)
{
    bool ratio = screen->metric &&
                 pt_profile_metric(screen->profile, screen->metric)->kind == PT_METRIC_DERIVED;

    return ratio ? 0 : screen->metric;
}

struct pt_filter pt_screen_filter(const struct pt_screen *screen, const struct pt_scope *scope)
{
    struct pt_filter filter = screen->filter;
    struct pt_span span = pt_period_shown(&screen->period);

    filter.from = span.from;
    filter.to = span.to;
    pt_filter_follow_for(&filter, screen->profile, screen->metric);
    if (scope) {
        filter.thread = scope->thread == PT_NONE ? filter.thread : scope->thread;
        filter.image = scope->image == PT_NONE ? filter.image : scope->image;
        filter.process = scope->process == PT_NONE ? filter.process : scope->process;
        filter.program = scope->program;
        filter.datum = scope->datum;
        filter.field = scope->field;
        filter.line = scope->line;
    }
    return filter;
}

static bool same_filter(const struct pt_filter *left, const struct pt_filter *right)
{
    return left->from == right->from && left->to == right->to && left->process == right->process &&
           left->thread == right->thread && left->image == right->image &&
           left->datum == right->datum && left->field == right->field &&
           left->line == right->line && left->followed == right->followed &&
           left->hide_glue == right->hide_glue && left->program == right->program;
}

struct pt_snapshot *pt_screen_find_snapshot(const struct pt_screen *screen,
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

struct pt_snapshot *pt_screen_find_unpruned(const struct pt_screen *screen, struct pt_filter filter)
{
    if (!filter.hide_glue || !pt_pruning_is_exact(screen->profile))
        return NULL;
    filter.hide_glue = false;
    return pt_screen_find_snapshot(screen, &filter);
}

struct pt_snapshot *pt_screen_snapshot(struct pt_screen *screen, const struct pt_filter *filter)
{
    struct pt_snapshot *snapshot = pt_screen_find_snapshot(screen, filter);
    if (snapshot) {
        snapshot->is_unused = false;
        return snapshot;
    }

    struct pt_snapshot *unpruned = pt_screen_find_unpruned(screen, *filter);
    while (!snapshot)
        snapshot =
            unpruned ? pt_snapshot_prune(unpruned) : pt_snapshot_create(screen->profile, filter);
    g_ptr_array_add(screen->snapshots, snapshot);
    return snapshot;
}

static bool takes_a_while(const struct pt_screen *screen, const struct pt_view *view,
                          const struct pt_filter *filter)
{
    const struct pt_snapshot *snapshot = pt_screen_find_snapshot(screen, filter);

    if (!snapshot)
        return pt_filter_most_samples(filter, screen->profile) >= PT_MANY_SAMPLES;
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

struct pt_click_area *pt_screen_add_click_area(struct pt_screen *screen, const struct pt_pen *pen,
                                               int from, enum pt_action action)
{
    struct pt_click_area area = {
        .place = {.y = pen->y, .x = from, .end = pen->x}, .action = action, .argument = PT_NONE};

    g_array_append_val(screen->click_areas, area);
    return &g_array_index(screen->click_areas, struct pt_click_area, screen->click_areas->len - 1);
}

void pt_screen_add_bar_areas(struct pt_screen *screen, const struct pt_item_bar *bar)
{
    for (const struct pt_item *item = bar->items; item < bar->items + bar->count; item++)
        if (item->action)
            pt_screen_add_click_area(screen,
                                     &(struct pt_pen){.y = item->place.y, .x = item->place.end},
                                     item->place.x, item->action);
}
