/* prof-top report: prints or exports recordings. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/message.h"
#include "cli/report_output.h"

#define ROWS_ON_A_TERMINAL 30

struct report_job {
    const struct pt_report_format *format;
    const struct pt_profile *profile;
    const struct pt_report_options *how;
};

static struct pt_error *write_report(void *user, FILE *out)
{
    const struct report_job *job = user;

    return pt_report_write(job->format, job->profile, job->how, out);
}

struct pt_error *pt_command_report(struct pt_options *options, int *status)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    const struct pt_report_format *format;
    struct pt_report_options how = {.per_thread = options->per_thread,
                                    .per_program = options->per_program,
                                    .source_paths = (char **)options->source_paths->pdata,
                                    .no_source = options->no_source,
                                    .function = options->function,
                                    .limit = MIN(options->limit, UINT32_MAX)};

    if (options->per_thread && options->per_program)
        return pt_error_as_usage(pt_error_advise(
            pt_error_create("--per-thread and --per-program each split the report: give only one"),
            "--per-program lists the threads too, and --thread TID shows one's functions"));

    struct pt_error *error = pt_report_output_choose(options, &format);
    error = error ?: pt_inputs_load(profile, options->operands, options->operand_count, options);
    if (error)
        return error;
    pt_say_notes(profile, PT_NOTE_WARNING, &(uint32_t){0});

    error = pt_report_choose_metric(format, profile, options->metric, &how);
    error = error ?: pt_inputs_filter(profile, options, &how.filter);
    if (error)
        return error;
    /* The rows that matter come first, and would scroll away. */
    if (!pt_report_output_is_file(options) && !how.limit && !how.function &&
        format == pt_report_formats && isatty(STDOUT_FILENO))
        how.limit = ROWS_ON_A_TERMINAL;
    return pt_report_output_write(options, write_report,
                                  &(struct report_job){format, profile, &how});
}
