#include "cli/stat_output.h"

#include <errno.h>
#include <unistd.h>

#include "cli/ending.h"
#include "cli/message.h"
#include "src/base/spool.h"
#include "src/report/report.h"
#include "src/store/output_name.h"

const struct pt_count_format *const pt_stat_formats[] = {&pt_count_format_flat,
                                                         &pt_count_format_json, NULL};

struct pt_error *pt_stat_output_init(struct pt_stat_output *output,
                                     const struct pt_options *options)
{
    bool wants_stdout = g_strcmp0(options->output, "-") == 0;
    const char *name = options->format ?: pt_report_format_of_file(options->output) ?: "flat";

    /* A launched command keeps stdout to itself. */
    *output = (struct pt_stat_output){
        .pattern = wants_stdout ? NULL : options->output,
        .fd = options->operand_count && !wants_stdout ? STDERR_FILENO : STDOUT_FILENO,
    };
    for (const struct pt_count_format *const *format = pt_stat_formats; *format; format++)
        if (g_str_equal((*format)->name, name))
            output->format = *format;
    if (!output->format)
        return pt_error_as_usage(pt_error_advise(pt_error_create("stat has no format '%s'", name),
                                                 "its formats are flat and json"));
    return NULL;
}

void pt_stat_output_deinit(struct pt_stat_output *output)
{
    pt_destination_destroy(output->file);
}

struct pt_error *pt_stat_output_open(struct pt_stat_output *output, uint32_t pid)
{
    g_autofree char *path = NULL;

    if (!output->pattern || output->file)
        return NULL;
    return pt_output_name_expand(output->pattern, pid, &path)
               ?: pt_destination_create(path, &output->file);
}

bool pt_stat_output_forbids_messages(const struct pt_stat_output *output)
{
    return !output->pattern && output->fd == STDERR_FILENO &&
           output->format != &pt_count_format_flat;
}

static struct pt_error *put_text(struct pt_stat_output *output, const char *text)
{
    struct pt_destination *file = output->file;
    struct pt_error *error = file ? pt_destination_publish(file) : NULL;
    int failure;

    if (error || output->is_unread)
        return error;
    if (file) {
        failure = dprintf(file->fd, "%s", text) < 0 ? errno : 0;
    } else {
        pt_spool_write(output->fd, text, strlen(text));
        if (!pt_ending_await_output(output->fd))
            return pt_error_advise(pt_error_create("the counts are not printed: nobody reads them"),
                                   "write them to a file with -o");
        failure = pt_spool_failure(output->fd);
    }
    output->is_unread = failure == EPIPE;
    if (!failure || output->is_unread)
        return NULL;
    return pt_error_advise(pt_error_from_errno(failure, "cannot write the counts"),
                           "give -o a file in a folder that you can write to and that has room");
}

static struct pt_error *write_rows(struct pt_stat_output *output, struct pt_count_sheet *sheet,
                                   const struct pt_count_rows *rows, bool are_totals)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);

    (are_totals ? output->format->write_totals : output->format->write_interval)(sheet, rows,
                                                                                 memory);
    fclose(memory);
    return put_text(output, text);
}

struct pt_error *pt_stat_output_write_interval(struct pt_stat_output *output,
                                               struct pt_count_sheet *sheet,
                                               const struct pt_count_rows *rows)
{
    return write_rows(output, sheet, rows, false);
}

struct pt_error *pt_stat_output_write_totals(struct pt_stat_output *output,
                                             struct pt_count_sheet *sheet,
                                             const struct pt_count_rows *rows)
{
    bool shows_notes = !output->file && output->format == &pt_count_format_flat;
    struct pt_error *error = write_rows(output, sheet, rows, true);

    if (!shows_notes && !pt_stat_output_forbids_messages(output))
        pt_say_notes(sheet->profile, PT_NOTE_WARNING, &(uint32_t){0});
    return error || !output->file ? error : pt_destination_close(output->file);
}
