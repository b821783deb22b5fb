/* Opens and closes the screen's pages, and has them built again. */
#include "tui/screen.h"

#define MOST_SNAPSHOTS 5

void pt_screen_rank_by(struct pt_screen *screen, uint32_t metric)
{
    screen->metric = metric;
    pt_screen_rebuild(screen);
}

void pt_screen_rebuild(struct pt_screen *screen)
{
    for (struct pt_page *page = screen->page; page; page = page->below)
        pt_page_invalidate(page);
    for (guint i = 0; i < screen->tabs->len; i++)
        pt_page_invalidate(screen->tabs->pdata[i]);
    /* The first two, of the whole profile as a rule, are the dearest to make again. */
    while (screen->snapshots->len > MOST_SNAPSHOTS)
        g_ptr_array_remove_index(screen->snapshots, 2);
}

/* New events reach the profile a moment after they are opened. */
static void follow_switch(struct pt_screen *screen)
{
    for (uint32_t id = 0;
         screen->switched_at && id < pt_profile_count(screen->profile, PT_TABLE_METRICS); id++) {
        if (pt_profile_metric(screen->profile, id)->since >= screen->switched_at) {
            screen->metric = id;
            screen->switched_at = 0;
        }
    }
}

void pt_screen_refresh(struct pt_screen *screen)
{
    follow_switch(screen);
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
    if (page->metric_below != PT_NONE)
        pt_screen_rank_by(screen, page->metric_below);
    pt_page_destroy(page);
    if (screen->snapshots->len > MOST_SNAPSHOTS)
        pt_screen_rebuild(screen);
}
