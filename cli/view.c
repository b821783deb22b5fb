/* prof-top view: shows recordings on the screen. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/ending.h"
#include "cli/inputs.h"
#include "tui/tui.h"

struct pt_error *pt_command_view(struct pt_options *options, int *status)
{
    if (!isatty(STDOUT_FILENO)) {
        return pt_error_advise(pt_error_create("view needs a terminal, and stdout is none"),
                               "print it instead: prof-top report %s", options->operands[0]);
    }

    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_tui_controls controls = {.source_paths = (char **)options->source_paths->pdata};
    int ending_signal = 0;
    struct pt_error *error =
        pt_inputs_load(profile, options->operands, options->operand_count, options);

    error = error ?: pt_tui_run(profile, &controls, &ending_signal);
    *status = pt_ending_take_signal(ending_signal);
    return error;
}
