/* prof-top merge: joins recordings into one. */
#include <signal.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/message.h"
#include "cli/report_output.h"
#include "src/store/recording.h"

struct pt_error *pt_command_merge(struct pt_options *options, int *status)
{
    if (!options->output)
        return pt_error_as_usage(pt_error_create("merge needs a file to write: -o OUT"));
    if (g_str_equal(options->output, "-"))
        return pt_error_as_usage(pt_error_create("-o needs a file's name, not '-'"));
    /* A closed pipe or a size limit must become an error, so that no part stays behind. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_error *error =
        pt_check_recording_name(options->output)
            ?: pt_inputs_load(profile, options->operands, options->operand_count, options);
    if (error)
        return error;
    pt_say_notes(profile, PT_NOTE_WARNING, &(uint32_t){0});
    return pt_recording_save(profile, options->output);
}
