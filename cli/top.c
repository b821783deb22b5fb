#include <unistd.h>

#include "cli/live_views.h"
#include "cli/run.h"
#include "tui/tui.h"

struct pt_error *pt_command_top(struct pt_options *options, int *status)
{
    if (options->batch || !isatty(STDOUT_FILENO))
        return pt_watch_in_batch(options, status);
    if (options->metric || options->limit) {
        return pt_error_as_usage(
            pt_error_advise(pt_error_create("--metric and --limit go with --batch"),
                            "on the screen, the key e chooses the metric"));
    }
    if (!pt_options_name_target(options)) {
        uint32_t pid = 0;
        struct pt_error *error = pt_tui_choose_process(&pid);

        if (error || !pid)
            return error;
        g_array_append_val(options->pids, pid);
    }
    return pt_watch_on_screen(options, status);
}
