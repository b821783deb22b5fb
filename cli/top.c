/* prof-top without a subcommand: chooses a target, and the screen or --batch. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/engine.h"
#include "cli/run.h"
#include "src/base/clock.h"
#include "tui/tui.h"

/* If the user declines, the run's start fails as it does without a screen, with both remedies. */
static struct pt_error *offer_signal_engine(struct pt_options *options, int *ending_signal)
{
    g_autoptr(pt_error) refusal = pt_engine_refusal(options);
    g_autoptr(pt_error) obstacle = refusal ? pt_engine_find_obstacle(options, refusal) : NULL;
    if (!refusal || obstacle || !isatty(STDIN_FILENO))
        return NULL;

    struct pt_tui_consent consent = {
        .problem = refusal,
        .explanation = "The command has not been run. " PT_SIGNAL_ENGINE_RISK ".",
        .key = 's',
        .label = "Run it with the signal engine",
        .deadline = options->duration ? pt_now() + options->duration : PT_TIME_END,
    };
    bool accepted = false;
    struct pt_error *error = pt_tui_ask_consent(&consent, &accepted, ending_signal);

    if (accepted)
        options->engine = "signal";
    return error;
}

struct pt_error *pt_command_top(struct pt_options *options, int *status)
{
    if (options->batch || !isatty(STDOUT_FILENO))
        return pt_watch_in_batch(options, status);
    if (options->metric || options->limit) {
        return pt_error_as_usage(
            pt_error_advise(pt_error_create("--metric and --limit go with --batch"),
                            "on the screen, the key e chooses the metric"));
    }

    int ending_signal = 0;
    if (!pt_options_name_target(options)) {
        uint32_t pid = 0;
        struct pt_error *error = pt_tui_choose_process(&pid, &ending_signal);

        *status = pt_ending_take_signal(ending_signal);
        if (error || !pid)
            return error;
        g_array_append_val(options->pids, pid);
    }

    struct pt_error *error =
        pt_run_check_usage(options) ?: offer_signal_engine(options, &ending_signal);

    *status = pt_ending_take_signal(ending_signal);
    return error || *status ? error : pt_watch_on_screen(options, status);
}
