#include "tui/tui.h"

#include "src/profile/samples.h"
#include "tui/actions.h"
#include "tui/layout.h"
#include "tui/views/views.h"
#include "tui/work_ahead.h"

#define FIRST_INTERVAL (40 * PT_MILLISECOND)
#define USUAL_INTERVAL PT_SECOND
#define LONGEST_INTERVAL (5 * PT_SECOND)
#define STATUS_INTERVAL (250 * PT_MILLISECOND)
#define COST_DIVISOR 250 /* refreshing may take this fraction of a core */

struct refresh_timer {
    uint64_t started; /* or reset */
    uint64_t due;
    uint64_t version; /* of the profile, at the last refresh */
};

static struct pt_screen *create_screen(struct pt_profile *profile,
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
        .click_areas = g_array_new(FALSE, FALSE, sizeof(struct pt_click_area)),
    };
    pt_profile_lock(profile);
    screen->metric = pt_profile_leading_metric(profile);
    pt_profile_unlock(profile);
    for (const struct pt_tab *tab = pt_tabs; tab->view; tab++)
        g_ptr_array_add(screen->tabs, pt_page_create(screen, tab->view));
    screen->page = screen->tabs->pdata[0];
    return screen;
}

static void destroy_screen(struct pt_screen *screen)
{
    pt_screen_show_tab(screen, 0);
    g_ptr_array_unref(screen->tabs);
    g_ptr_array_unref(screen->snapshots);
    g_string_free(screen->filter_text, TRUE);
    g_string_free(screen->search_text, TRUE);
    g_string_free(screen->typed_text, TRUE);
    g_array_unref(screen->click_areas);
    g_free(screen->ended);
    g_free(screen->recording);
    g_free(screen->message);
    g_free(screen);
}

static bool update_text(char **text, const char *value)
{
    if (g_strcmp0(*text, value) == 0)
        return false;
    g_free(*text);
    *text = g_strdup(value);
    return true;
}

/* Returns whether anything changed. */
static bool read_status(struct pt_screen *screen)
{
    struct pt_tui_status status = {0};

    if (screen->controls.status)
        screen->controls.status(screen->controls.user, &status);
    screen->quit |= status.quit;
    screen->recording_since = status.recording_since;

    bool ended = update_text(&screen->ended, status.ended);
    if (ended && screen->ended)
        pt_period_end(&screen->period);
    return update_text(&screen->recording, status.recording) || ended;
}

/* Grows with every change that the screen would show. Names and notes can come after the end. */
static uint64_t profile_version(const struct pt_screen *screen)
{
    const struct pt_profile *profile = screen->profile;
    uint64_t version = pt_profile_count(profile, PT_TABLE_NOTES);

    if (!screen->period.paused)
        version += pt_profile_revision(profile) + pt_profile_log_position(profile, PT_LOG_SAMPLES);
    return version;
}

/* Starts short, so that the first rows come at once, and stretches when refreshing is dear. */
static uint64_t next_interval(const struct refresh_timer *timer, uint64_t now, uint64_t cost)
{
    uint64_t age = now - timer->started;

    if (age < 2 * USUAL_INTERVAL)
        return MAX(FIRST_INTERVAL, age / 3);
    return CLAMP(cost * COST_DIVISOR, USUAL_INTERVAL, LONGEST_INTERVAL);
}

static void update(struct pt_screen *screen, struct refresh_timer *timer, bool redraw)
{
    uint64_t now = pt_now();

    if (screen->period.reset > timer->started)
        timer->started = timer->due = screen->period.reset;
    if (now < timer->due && !redraw)
        return;

    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool due = now >= timer->due;

    pt_profile_lock(screen->profile);
    uint64_t version = profile_version(screen);
    bool moving = pt_screen_is_live(screen) && !screen->period.paused;
    bool stale = due && (moving || version != timer->version);
    if (stale) {
        pt_screen_refresh(screen);
        timer->version = version;
    }
    if (stale || redraw || screen->recording)
        pt_layout_draw(screen);
    pt_profile_unlock(screen->profile);
    if (due)
        timer->due =
            now + next_interval(timer, now, pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
}

static uint64_t next_wakeup(const struct pt_screen *screen, const struct refresh_timer *timer)
{
    if (!screen->controls.status)
        return PT_TIME_END;
    return screen->ended ? timer->due : MIN(timer->due, pt_now() + STATUS_INTERVAL);
}

static struct pt_input await_input(struct pt_screen *screen, const struct refresh_timer *timer)
{
    for (bool working = true; working;) {
        struct pt_input input = pt_console_wait(0);

        if (input.kind != PT_INPUT_NONE)
            return input;
        pt_profile_lock(screen->profile);
        working = pt_work_ahead(screen);
        pt_profile_unlock(screen->profile);
    }
    return pt_console_wait(next_wakeup(screen, timer));
}

static void report_hold(const struct pt_screen *screen)
{
    const struct pt_period *period = &screen->period;

    if (screen->controls.hold)
        screen->controls.hold(screen->controls.user,
                              period->paused ? pt_period_window(period, PT_WINDOW_60_S).from
                                             : PT_TIME_END);
}

/* Returns the signal that ended it, or 0. */
static int run(struct pt_screen *screen)
{
    struct refresh_timer timer = {.started = pt_now(), .version = UINT64_MAX};

    read_status(screen);
    screen->awaited = true;
    screen->period.window = pt_screen_is_live(screen) ? PT_WINDOW_10_S : PT_WINDOW_SINCE_START;
    update(screen, &timer, true);
    while (!screen->quit) {
        struct pt_input input = await_input(screen, &timer);

        if (input.kind == PT_INPUT_END)
            return input.code;
        screen->awaited = input.kind != PT_INPUT_NONE;
        if (screen->awaited) {
            pt_profile_lock(screen->profile);
            pt_actions_handle(screen, input);
            pt_profile_unlock(screen->profile);
            report_hold(screen);
        }

        bool changed = read_status(screen);
        if (changed)
            timer = (struct refresh_timer){.started = timer.started, .version = UINT64_MAX};
        update(screen, &timer, changed || screen->awaited);
    }
    return 0;
}

struct pt_error *pt_tui_run(struct pt_profile *profile, const struct pt_tui_controls *controls,
                            int *ending_signal)
{
    struct pt_error *error = pt_console_open();

    *ending_signal = 0;
    if (error)
        return error;

    struct pt_screen *screen = create_screen(profile, controls);
    *ending_signal = run(screen);
    pt_console_close();
    destroy_screen(screen);
    return NULL;
}
