/* prof-top record: writes a recording, without the screen. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/await_end.h"
#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/flight_recorder.h"
#include "cli/message.h"
#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/store/output_name.h"

#define SIGNAL_CHECK_INTERVAL (250 * PT_MILLISECOND)

struct record_progress {
    uint32_t next_note;
    uint64_t next_line; /* the time from the start at which the next one is due */
    uint32_t next_save; /* the number in its name */
};

static struct pt_error *tell_progress(struct pt_run *run, void *user, uint64_t *next)
{
    struct record_progress *progress = user;
    struct pt_recorder_status written = pt_recorder_status(run->recorder);
    uint64_t elapsed = pt_now() - run->recording_since;

    pt_say_notes(run->profile, PT_NOTE_INFO, &progress->next_note);
    if (written.error) {
        pt_say("recording has stopped: %s", written.error->cause);
        pt_pipeline_stop(run->pipeline);
        *next = PT_TIME_END;
    } else if (elapsed >= progress->next_line) {
        /* Whole lines, ever rarer, since the command may be writing to the same place. */
        pt_say("%.0f s: %" PRIu64 " samples, %s", (double)elapsed / PT_SECOND, written.samples,
               pt_text_bytes((double)written.bytes).text);
        progress->next_line *= 2;
    }
    return NULL;
}

static struct pt_error *save_if_asked(struct pt_run *run, void *user, uint64_t *next)
{
    struct record_progress *progress = user;

    pt_say_notes(run->profile, PT_NOTE_INFO, &progress->next_note);
    if (pt_flight_recorder_is_asked())
        pt_flight_recorder_save(run, &progress->next_save);
    *next = pt_now() + SIGNAL_CHECK_INTERVAL;
    return NULL;
}

static void tell_start(const struct pt_run *run)
{
    const char *ending = run->launch || run->options->duration ? "" : "; Ctrl-C ends it";

    if (run->options->last)
        pt_say("keeping the last %s for %s; to save it meanwhile: kill -USR2 %d%s",
               pt_text_duration((double)run->options->last).text, run->recording_path, getpid(),
               ending);
    else
        pt_say("recording to %s%s", run->recording_path, ending);
}

struct pt_error *pt_command_record(struct pt_options *options, int *status)
{
    if (!options->output)
        return pt_error_as_usage(pt_error_create("record needs a file to write: -o FILE"));

    if (options->last)
        pt_flight_recorder_listen();

    g_auto(pt_run) run;
    struct pt_error *error = pt_run_start(&run, options, false);
    if (error)
        return error;
    tell_start(&run);

    struct record_progress progress = {.next_line = 2 * PT_SECOND, .next_save = 1};
    int ending_signal = 0;
    error = pt_await_end(&run, options->last ? save_if_asked : tell_progress, &progress,
                         &ending_signal);
    pt_say_notes(run.profile, PT_NOTE_INFO, &progress.next_note);
    *status = pt_ending_take_signal(ending_signal);
    if (options->last)
        error = pt_error_first(error, pt_flight_recorder_finish(&run));

    /* A launcher takes our exit for its rank's, and would end the whole job. */
    if (!ending_signal && pt_launcher_rank() != PT_NONE)
        pt_await_command(run.launch, PT_TIME_END);
    return pt_error_first(error, pt_run_close(&run, status));
}
