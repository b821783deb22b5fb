/* The state that all views share. Code that is given a screen runs with the profile's lock held,
 * and lets go of it around I/O and calls to the controls. */
#pragma once

#include "tui/item_bar.h"
#include "tui/page.h"
#include "tui/period.h"
#include "tui/tui.h"

#define PT_MANY_SAMPLES 50000 /* from this size on, a user may notice the wait */

/* A question on the bottom row. */
struct pt_question {
    const char *label;
    const char *hint;
    void (*edited)(struct pt_screen *screen); /* either may be NULL */
    void (*accepted)(struct pt_screen *screen);
};

/* A place that a click acts on. */
struct pt_click_area {
    struct pt_pen place;
    enum pt_action action;
    uint32_t argument;              /* a view's number, or a metric; or PT_NONE */
    const struct pt_column *column; /* to sort by; or NULL */
};

struct pt_screen {
    struct pt_profile *profile;
    struct pt_tui_controls controls;
    char *ended; /* these three as in struct pt_tui_status */
    char *recording;
    uint64_t recording_since;

    GPtrArray *tabs; /* a page for each of pt_tabs */
    guint tab;
    struct pt_page *page; /* the one in sight: a tab, or one stacked on it */
    GPtrArray *snapshots;

    struct pt_period period;
    struct pt_filter filter; /* the user's thread, process and module */
    GString *filter_text;
    GString *search_text;
    uint32_t metric;         /* that every view ranks by */
    uint64_t switched_at;    /* unless 0, the first event added since then is to become that */
    bool counts;             /* rather than shares */
    uint32_t metrics_offset; /* how many of the other metrics' columns are skipped */
    uint32_t metrics_shown;

    const struct pt_question *question; /* or NULL */
    GString *answer;                    /* the text being edited: one of these three */
    GString *typed_text;
    char *message; /* until the next key; or NULL */
    enum pt_role message_role;
    GArray *click_areas;
    uint64_t picture; /* a hash of what was last drawn */
    int pressed;      /* a key whose effect is yet to be drawn; or 0 */
    bool awaited;     /* the user has given input, and has yet to see the screen for it */
    bool quit;
};

/* Whether samples may still come. */
static inline bool pt_screen_is_live(const struct pt_screen *screen)
{
    return screen->controls.status && !screen->ended;
}

/* The metric that gives things their size: the ranking one, unless that is a ratio. */
uint32_t pt_screen_weight(const struct pt_screen *screen);

void pt_screen_rank_by(struct pt_screen *screen, uint32_t metric);

/* The user's filters and period, narrowed to @scope, which may be NULL. */
struct pt_filter pt_screen_filter(const struct pt_screen *screen, const struct pt_scope *scope);

/* Lasts until the next pt_screen_refresh or pt_screen_rebuild. */
struct pt_snapshot *pt_screen_snapshot(struct pt_screen *screen, const struct pt_filter *filter);

/* The same if it has been made, or else NULL. */
struct pt_snapshot *pt_screen_find_snapshot(const struct pt_screen *screen,
                                            const struct pt_filter *filter);
/* The snapshot from which the one for @filter follows without a pass over the samples; or NULL. */
struct pt_snapshot *pt_screen_find_unpruned(const struct pt_screen *screen,
                                            struct pt_filter filter);

/* If the user is waiting, and building @view under @filter will take a while, says so at once. */
void pt_screen_announce_work(struct pt_screen *screen, const struct pt_view *view,
                             const struct pt_filter *filter);

/* Has the pages built again, from the snapshots that are there, after a setting has changed. */
void pt_screen_rebuild(struct pt_screen *screen);
/* The same from new snapshots, moved up to the present. */
void pt_screen_refresh(struct pt_screen *screen);

void pt_screen_show_tab(struct pt_screen *screen, guint tab);
/* Stacks a page on the one in sight, with the same scope. */
struct pt_page *pt_screen_push(struct pt_screen *screen, const struct pt_view *view,
                               const char *title, uint32_t subject);
void pt_screen_pop(struct pt_screen *screen);

void pt_screen_say(struct pt_screen *screen, enum pt_role role, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void pt_screen_ask(struct pt_screen *screen, const struct pt_question *question, GString *answer);

/* Makes what @pen has drawn since column @from a place to click. */
struct pt_click_area *pt_screen_add_click_area(struct pt_screen *screen, const struct pt_pen *pen,
                                               int from, enum pt_action action);
/* The same for each item of a drawn bar that has an action. */
void pt_screen_add_bar_areas(struct pt_screen *screen, const struct pt_item_bar *bar);
