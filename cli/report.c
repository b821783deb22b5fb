/* prof-top report: prints or exports recordings. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/message.h"
#include "counters/perf_data/perf_data.h"
#include "src/os/safe_open.h"
#include "src/report/report.h"
#include "src/store/destination.h"
#include "src/store/recording.h"

#define ROWS_ON_A_TERMINAL 30

static bool holds_recording(const char *path)
{
    int fd = pt_safe_open(NULL, path);
    char head[8];

    if (fd < 0)
        return false;

    bool has_head = read(fd, head, sizeof(head)) == sizeof(head);
    close(fd);
    return has_head && (pt_recording_recognise(head, sizeof(head)) || pt_perf_data_claims(path));
}

static struct pt_error *check_output(const struct pt_options *options, const char *path,
                                     const struct pt_report_format *format)
{
    struct stat output;
    struct stat input;

    if (!path && format->binary && isatty(STDOUT_FILENO)) {
        return pt_error_advise(pt_error_create("%s is no format for a terminal", format->name),
                               "write it to a file with -o FILE");
    }
    for (int i = 0; path && !stat(path, &output) && i < options->operand_count; i++) {
        if (!stat(options->operands[i], &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino) {
            return pt_error_advise(pt_error_create("the report would overwrite its input %s", path),
                                   "give -o another name");
        }
    }
    if (path && holds_recording(path))
        return pt_error_advise(pt_error_create("the report would overwrite the recording %s", path),
                               "give -o another name");
    return NULL;
}

/* The report is made first, so that one that is refused leaves the file as it was. */
static struct pt_error *write_file(const char *path, const struct pt_report_format *format,
                                   const struct pt_profile *profile,
                                   const struct pt_report_options *how)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);
    struct pt_error *error = pt_report_write(format, profile, how, memory);
    int fd = -1;

    fclose(memory);
    error = error ?: pt_destination_open_directly(path, O_TRUNC, &fd);
    if (error)
        return error;

    FILE *file = fdopen(fd, "w");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file)) || !written) {
        return pt_error_advise(
            pt_error_from_errno(errno, "cannot write %s", path),
            "give -o a file in a folder that you may write to and that has room");
    }
    return NULL;
}

struct pt_error *pt_command_report(struct pt_options *options, int *status)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    const char *path = g_strcmp0(options->output, "-") == 0 ? NULL : options->output;
    const struct pt_report_format *format;
    struct pt_report_options how = {.per_thread = options->per_thread,
                                    .function = options->function,
                                    .limit = MIN(options->limit, UINT32_MAX)};
    struct pt_error *error =
        pt_report_find_format(options->format ?: pt_report_format_of_file(path), &format);

    error = error ?: check_output(options, path, format);
    error = error ?: pt_inputs_load(profile, options->operands, options->operand_count, options);
    if (error)
        return error;
    pt_say_notes(profile, PT_NOTE_WARNING, &(uint32_t){0});

    error = pt_report_choose_metric(format, profile, options->metric, &how);
    error = error ?: pt_inputs_filter(profile, options, &how.filter);
    if (error)
        return error;
    /* The rows that matter come first, and would scroll away. */
    if (!path && !how.limit && !how.function && format == pt_report_formats &&
        isatty(STDOUT_FILENO))
        how.limit = ROWS_ON_A_TERMINAL;
    /* On stdout a closed pipe ends us quietly, as `| head` expects. */
    signal(SIGXFSZ, SIG_IGN);
    if (path)
        signal(SIGPIPE, SIG_IGN);
    return path ? write_file(path, format, profile, &how)
                : pt_report_write(format, profile, &how, stdout);
}
