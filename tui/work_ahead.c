#include "tui/work_ahead.h"

#define MOST_SAMPLES_AHEAD 100000 /* in a pass that would hold up a key */

static bool work_towards_hiding_glue(struct pt_screen *screen, struct pt_filter filter)
{
    filter.hide_glue = true;

    struct pt_snapshot *pruned = pt_screen_find_snapshot(screen, &filter);
    if (pruned)
        return pt_snapshot_work_ahead(pruned, pt_screen_weight(screen));

    struct pt_snapshot *unpruned = pt_screen_find_unpruned(screen, filter);
    if (!unpruned || !pt_profile_has_glue(screen->profile))
        return false;
    pruned = pt_snapshot_prune(unpruned);
    if (pruned)
        g_ptr_array_add(screen->snapshots, pruned);
    return true;
}

static bool work_towards_selected_thread(struct pt_screen *screen)
{
    const struct pt_entry *entry = pt_page_selected(screen->page);
    struct pt_scope scope = screen->page->scope;
    uint64_t samples = 0;

    if (!entry || entry->kind != PT_ENTRY_THREAD || !entry->total)
        return false;
    for (uint32_t id = 0; id < screen->page->snapshot->metric_count; id++)
        if (pt_profile_metric(screen->profile, id)->kind != PT_METRIC_SAMPLES)
            samples += entry->total[id].samples;
    if (samples > MOST_SAMPLES_AHEAD)
        return false;
    scope.thread = entry->id;

    struct pt_filter filter = pt_screen_filter(screen, &scope);
    struct pt_snapshot *snapshot = pt_screen_find_snapshot(screen, &filter);
    if (snapshot)
        return pt_snapshot_work_ahead(snapshot, pt_screen_weight(screen));
    for (guint i = screen->snapshots->len; i--;)
        if (((struct pt_snapshot *)screen->snapshots->pdata[i])->is_unused)
            g_ptr_array_remove_index(screen->snapshots, i);
    pt_screen_snapshot(screen, &filter)->is_unused = true;
    return true;
}

bool pt_work_ahead(struct pt_screen *screen)
{
    struct pt_filter filter = pt_screen_filter(screen, NULL);
    struct pt_snapshot *snapshot = pt_screen_find_snapshot(screen, &filter);

    return snapshot && (!pt_screen_is_live(screen) || screen->period.paused) &&
           snapshot->quality.samples >= PT_MANY_SAMPLES &&
           (pt_snapshot_work_ahead(snapshot, pt_screen_weight(screen)) ||
            work_towards_selected_thread(screen) || work_towards_hiding_glue(screen, filter));
}
