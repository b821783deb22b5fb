#include "cli/report_output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/message.h"
#include "counters/perf_data/perf_data.h"
#include "src/os/safe_open.h"
#include "src/store/destination.h"
#include "src/store/recording.h"

#define BUFFER_SIZE (64 << 10)

struct late_file {
    const char *path;
    int fd;
    struct pt_error *error;
};

bool pt_report_output_is_file(const struct pt_options *options)
{
    return options->output && !g_str_equal(options->output, "-");
}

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

struct pt_error *pt_report_output_choose(const struct pt_options *options,
                                         const struct pt_report_format **format)
{
    const char *path = pt_report_output_is_file(options) ? options->output : NULL;
    const char *name = options->format ?: pt_report_format_of_file(path);
    struct pt_error *error =
        pt_report_find_format(name, format) ?: check_output(options, path, *format);

    if (!error && !name && path && strchr(basename(path), '.'))
        pt_say("the name %s asks for no known format, so it gets the flat text; see --format",
               path);
    return error;
}

static void fail(struct late_file *file)
{
    file->error =
        pt_error_advise(pt_error_from_errno(errno, "cannot write %s", file->path),
                        "give -o a file in a folder that you may write to and that has room");
}

static bool ensure_open(struct late_file *file)
{
    if (file->fd < 0 && !file->error)
        file->error = pt_destination_open_directly(file->path, O_TRUNC, &file->fd);
    return !file->error;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct late_file *file = cookie;
    size_t done = 0;

    while (done < size && ensure_open(file)) {
        ssize_t count = write(file->fd, bytes + done, size - done);

        if (count >= 0)
            done += count;
        else if (errno != EINTR)
            fail(file);
    }
    return (ssize_t)done;
}

struct pt_error *pt_report_output_write(const struct pt_options *options, pt_output_fn *write,
                                        void *user)
{
    /* On stdout a closed pipe ends us quietly, as `| head` expects. */
    signal(SIGXFSZ, SIG_IGN);
    if (!pt_report_output_is_file(options))
        return write(user, stdout);
    signal(SIGPIPE, SIG_IGN);

    struct late_file file = {options->output, .fd = -1};
    g_autofree char *buffer = g_malloc(BUFFER_SIZE);
    FILE *out = fopencookie(&file, "w", (cookie_io_functions_t){.write = write_bytes});

    if (!out)
        return pt_error_from_errno(errno, "cannot write %s", file.path);
    setvbuf(out, buffer, _IOFBF, BUFFER_SIZE);

    struct pt_error *error = write(user, out);
    fclose(out);
    if (!error)
        ensure_open(&file); /* a report may be empty */
    /* Part of a report could pass for the whole. A pipe or a device keeps what it has. */
    if (file.fd >= 0 && (file.error || error))
        (void)!ftruncate(file.fd, 0);
    if (file.fd >= 0 && close(file.fd) && !file.error)
        fail(&file);
    return pt_error_first(file.error, error);
}

struct pt_error *pt_check_recording_name(const char *path)
{
    const char *format = pt_report_format_of_file(path);

    if (!format)
        return NULL;
    return pt_error_as_usage(pt_error_advise(
        pt_error_create("%s would hold a recording, not the %s format that its name promises", path,
                        format),
        "write run.prof instead, and then run: prof-top report run.prof -o %s", path));
}
