/* Joins a live run to the screen. */
#include <string.h>

#include "cli/await_end.h"
#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/output_capture.h"
#include "src/base/clock.h"
#include "src/store/excerpt.h"
#include "src/store/output_name.h"
#include "tui/tui.h"

/* The screen's longest recent window, and some slack. */
#define EXACT_SPAN (70 * PT_SECOND)
#define SAVED_NAME "prof-top.prof" /* which gets a number */
#define NAMES_FOR_RECORDING (300 * PT_MILLISECOND)

struct watch {
    struct pt_run run;
    char *ending;             /* why no more samples will come */
    struct pt_error *failure; /* the first that the screen outlived */
};

static char *describe_ending(struct watch *watch)
{
    struct pt_run *run = &watch->run;
    struct pt_error *error = pt_run_stop(run);
    struct pt_launch_end end =
        run->launch ? pt_launch_poll(run->launch) : (struct pt_launch_end){0};

    if (error) {
        char *text = g_strdup_printf("sampling failed: %s", error->cause);

        watch->failure = pt_error_first(watch->failure, error);
        return text;
    }
    if (end.signal)
        return g_strdup_printf("killed by signal %d (%s)", end.signal, strsignal(end.signal));
    if (end.ended)
        return g_strdup_printf("exited with status %d", end.status);
    return run->launch ? NULL : g_strdup("exited");
}

static void note_failed_recording(struct watch *watch)
{
    struct pt_run *run = &watch->run;
    struct pt_error *error = pt_run_end_recording(run, 0, NULL, NULL);

    pt_profile_tell(run->profile, &(struct pt_note){PT_NOTE_WARNING, error->cause, error->remedy});
    watch->failure = pt_error_first(watch->failure, error);
}

static void tell_status(void *user, struct pt_tui_status *status)
{
    struct watch *watch = user;
    struct pt_run *run = &watch->run;

    pt_run_tidy(run);
    if (!watch->ending && pt_run_has_ended(run))
        watch->ending = describe_ending(watch);
    if (run->recorder && pt_recorder_status(run->recorder).error)
        note_failed_recording(watch);
    status->ended = watch->ending;
    status->recording = run->recorder ? run->recording_path : NULL;
    status->saved = run->recorder ? NULL : run->recording_path;
    status->recording_since = run->recording_since;
    status->quit = pt_now() >= run->deadline;
}

/* The screen cannot wait for a pipe that is not read. */
static bool always(void)
{
    return true;
}

static struct pt_error *record(void *user, const char *path)
{
    struct pt_run *run = &((struct watch *)user)->run;
    struct pt_error *error =
        run->recorder ? pt_run_end_recording(run, NAMES_FOR_RECORDING, always, NULL) : NULL;

    return error || !path ? error : pt_run_start_recording(run, path);
}

static struct pt_error *save(void *user, uint64_t from, uint64_t to, char **path)
{
    struct pt_run *run = &((struct watch *)user)->run;
    struct pt_recorder_status written;

    *path = pt_output_name_unused(SAVED_NAME, &(uint32_t){1});
    pt_pipeline_await_names(run->pipeline, NAMES_FOR_RECORDING);

    struct pt_error *error = pt_excerpt_save(run->profile, from, to, *path, &written);
    return error
               ? pt_error_advise(error, "press r to name a file elsewhere, and r again to close it")
               : NULL;
}

static struct pt_error *check_changeable(const struct pt_run *run)
{
    if (run->sampler)
        return NULL;
    return pt_error_advise(pt_error_create("the signal engine's events are fixed at the launch"),
                           "launch the command again with -e");
}

static struct pt_error *add_events(void *user, const char *events)
{
    struct watch *watch = user;
    struct pt_plan *plan;

    return check_changeable(&watch->run) ?: pt_plan_create(events, &plan) ?: pt_sampler_add(watch->run.sampler, plan);
}

static struct pt_error *replace_topdown(void *user, const char *events)
{
    const struct pt_run *run = &((struct watch *)user)->run;
    struct pt_plan *plan;
    struct pt_error *error = check_changeable(run) ?: pt_plan_create(events, &plan);

    return error ?: pt_sampler_replace_topdown(run->sampler, plan);
}

static struct pt_error *drop_event(void *user, const char *name)
{
    const struct pt_run *run = &((struct watch *)user)->run;

    return check_changeable(run) ?: pt_sampler_drop(run->sampler, name);
}

static void reset(void *user, uint64_t time)
{
    ((struct watch *)user)->run.reset_time = time;
}

static void hold(void *user, uint64_t time)
{
    ((struct watch *)user)->run.held_time = time;
}

static char *command_output(void *user)
{
    return pt_output_capture_latest(pt_launch_capture(((struct watch *)user)->run.launch));
}

static struct pt_error *show(struct watch *watch, int *status)
{
    struct pt_tui_controls controls = {
        .user = watch,
        .status = tell_status,
        .record = record,
        .save = save,
        .add_events = add_events,
        .drop_event = drop_event,
        .replace_topdown = replace_topdown,
        .reset = reset,
        .hold = hold,
        .command_output = watch->run.launch ? command_output : NULL,
        .source_paths = (char **)watch->run.options->source_paths->pdata,
    };
    int ending_signal = 0;

    watch->run.exact_span = EXACT_SPAN;
    struct pt_error *error = pt_tui_run(watch->run.profile, &controls, &ending_signal);
    *status = pt_ending_take_signal(ending_signal);
    pt_await_interrupted_command(watch->run.launch, ending_signal);
    error = pt_error_first(error, watch->failure);
    return pt_error_first(error, pt_run_close(&watch->run, status));
}

struct pt_error *pt_watch_on_screen(struct pt_options *options, int *status)
{
    struct watch watch = {0};
    struct pt_error *error = pt_run_start(&watch.run, options, true) ?: show(&watch, status);

    pt_run_deinit(&watch.run);
    g_free(watch.ending);
    return error;
}
