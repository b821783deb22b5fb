#include "tui/control_actions.h"

#include "src/base/text.h"
#include "tui/topdown.h"

#define DEFAULT_RECORDING "prof-top.prof"

typedef struct pt_error *control_fn(void *user, const char *argument);

static void say_error(struct pt_screen *screen, const struct pt_error *error)
{
    pt_screen_say(screen, PT_ROLE_ALARM, "%s%s%s", error->cause, error->remedy ? "\n" : "",
                  error->remedy ? error->remedy : "");
}

/* Returns whether it worked, and otherwise shows why not. */
static bool call(struct pt_screen *screen, control_fn *control, const char *argument)
{
    pt_profile_unlock(screen->profile);
    g_autoptr(pt_error) error = control(screen->controls.user, argument);
    pt_profile_lock(screen->profile);

    if (error)
        say_error(screen, error);
    return !error;
}

static bool applies(struct pt_screen *screen, bool condition, const char *what)
{
    if (!condition)
        pt_screen_say(screen, PT_ROLE_PLAIN, "%s applies only while a target is being sampled.",
                      what);
    return condition;
}

/* No shell reads what is typed here, so "~/" is ours to expand. */
static void start_recording(struct pt_screen *screen)
{
    const char *typed = g_strstrip(screen->typed_text->str);
    g_autofree char *path = g_str_has_prefix(typed, "~/")
                                ? g_build_filename(g_get_home_dir(), typed + 2, NULL)
                                : g_strdup(*typed ? typed : DEFAULT_RECORDING);

    if (call(screen, screen->controls.record, path))
        pt_screen_say(screen, PT_ROLE_GOOD, "Recording to %s, with all that was seen so far.",
                      path);
}

static void add_events(struct pt_screen *screen)
{
    const char *events = g_strstrip(screen->typed_text->str);

    if (*events && call(screen, screen->controls.add_events, events))
        pt_screen_say(screen, PT_ROLE_GOOD,
                      "Added %s. Its ratios hold from now on: z counts from here.", events);
    pt_screen_refresh(screen);
}

static const struct pt_question record_question = {
    "Record to", "Enter alone writes " DEFAULT_RECORDING ", Esc cancels", NULL, start_recording};
static const struct pt_question events_question = {
    "Add events", "as for -e, such as page-faults; Esc cancels", NULL, add_events};

static void say_saved(struct pt_screen *screen)
{
    struct pt_tui_status status = {0};

    pt_profile_unlock(screen->profile);
    screen->controls.status(screen->controls.user, &status);
    pt_profile_lock(screen->profile);
    pt_screen_say(screen, PT_ROLE_GOOD, "Saved %s. Open it with: prof-top view %s", status.saved,
                  status.saved);
}

static void toggle_recording(struct pt_screen *screen)
{
    if (!applies(screen, screen->controls.record, "Recording"))
        return;
    if (!screen->recording)
        pt_screen_ask(screen, &record_question, g_string_truncate(screen->typed_text, 0));
    else if (call(screen, screen->controls.record, NULL))
        say_saved(screen);
}

static void save_shown(struct pt_screen *screen)
{
    struct pt_span shown = pt_period_shown(&screen->period);
    g_autofree char *path = NULL;

    pt_profile_unlock(screen->profile);
    g_autoptr(pt_error) error =
        screen->controls.save(screen->controls.user, shown.from, shown.to, &path);
    pt_profile_lock(screen->profile);

    if (error)
        say_error(screen, error);
    else
        pt_screen_say(screen, PT_ROLE_GOOD, "Saved these %s. Open them with: prof-top view %s",
                      pt_text_duration((double)(shown.to - shown.from)).text, path);
}

static void drop_event(struct pt_screen *screen)
{
    const struct pt_entry *entry = pt_page_selected(screen->page);

    if (!entry || entry->kind != PT_ENTRY_METRIC ||
        pt_profile_metric(screen->profile, entry->id)->kind != PT_METRIC_EVENT) {
        pt_screen_say(screen, PT_ROLE_PLAIN, "Select an event in the Counters view to drop it.");
        return;
    }
    if (call(screen, screen->controls.drop_event, entry->name))
        pt_screen_say(screen, PT_ROLE_GOOD, "Dropped %s. Its samples so far stay.", entry->name);
    pt_screen_refresh(screen);
}

static void reset(struct pt_screen *screen)
{
    pt_period_reset(&screen->period, pt_now());
    pt_profile_unlock(screen->profile);
    if (screen->controls.reset)
        screen->controls.reset(screen->controls.user, screen->period.reset);
    pt_profile_lock(screen->profile);
    pt_screen_refresh(screen);
}

static void switch_to_next_set(struct pt_screen *screen)
{
    const char *events = pt_topdown_next_events(screen);
    uint64_t before = pt_now();

    if (!events) {
        pt_screen_say(screen, PT_ROLE_PLAIN,
                      "This key follows the advice of top-down, and there is none yet. "
                      "To start it, press A and type topdown.");
        return;
    }
    if (!call(screen, screen->controls.replace_topdown, events))
        return;
    screen->switched_at = before - before % PT_MICROSECOND;
    reset(screen);
    pt_screen_say(screen, PT_ROLE_GOOD, "Switched from topdown to %s, and counting from now.",
                  events);
}

static void toggle_pause(struct pt_screen *screen)
{
    screen->period.paused = !screen->period.paused;
    if (screen->period.paused)
        return;
    screen->period.range = (struct pt_span){0};
    pt_screen_refresh(screen);
}

static void toggle_mouse(struct pt_screen *screen)
{
    pt_profile_unlock(screen->profile);
    bool on = pt_console_toggle_mouse();
    pt_profile_lock(screen->profile);

    pt_screen_say(screen, PT_ROLE_PLAIN, "The mouse %s.",
                  on ? "works the screen" : "selects text, as in a shell");
}

void pt_control_actions_handle(struct pt_screen *screen, enum pt_action action)
{
    const struct pt_tui_controls *controls = &screen->controls;
    bool live = pt_screen_is_live(screen);

    switch (action) {
    case PT_ACTION_PAUSE:
        if (applies(screen, live || screen->period.paused, "Pausing"))
            toggle_pause(screen);
        break;
    case PT_ACTION_RESET:
        if (applies(screen, live, "Resetting"))
            reset(screen);
        break;
    case PT_ACTION_WINDOW:
        pt_period_next_window(&screen->period);
        pt_screen_rebuild(screen);
        break;
    case PT_ACTION_RECORD:
        toggle_recording(screen);
        break;
    case PT_ACTION_SAVE:
        if (applies(screen, controls->save, "Saving"))
            save_shown(screen);
        break;
    case PT_ACTION_ADD_EVENTS:
        if (applies(screen, live && controls->add_events, "Adding events"))
            pt_screen_ask(screen, &events_question, g_string_truncate(screen->typed_text, 0));
        break;
    case PT_ACTION_DROP_EVENT:
        if (applies(screen, live && controls->drop_event, "Dropping an event"))
            drop_event(screen);
        break;
    case PT_ACTION_NEXT_SET:
        if (applies(screen, live && controls->replace_topdown, "Switching events"))
            switch_to_next_set(screen);
        break;
    case PT_ACTION_MOUSE:
        toggle_mouse(screen);
        break;
    default:
        break;
    }
}
