/* Where stat's counts go, and in which format. */
#pragma once

#include "cli/options.h"
#include "src/report/count_sheet.h"
#include "src/store/destination.h"

/* The first is the default, and a NULL ends them. */
extern const struct pt_count_format *const pt_stat_formats[];

struct pt_stat_output {
    const struct pt_count_format *format;
    const char *pattern;         /* of a file's name; or NULL */
    struct pt_destination *file; /* once that is open */
    int fd;                      /* stdout or stderr, where there is no file */
    bool is_unread;              /* its pipe is closed, as after `| head` */
};

typedef struct pt_stat_output pt_stat_output;

/* Whether or not it fails, @output must be deinited. */
struct pt_error *pt_stat_output_init(struct pt_stat_output *output,
                                     const struct pt_options *options);
void pt_stat_output_deinit(struct pt_stat_output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_stat_output, pt_stat_output_deinit)

/* Makes sure that the file can be written. An earlier one stays until the first write. */
struct pt_error *pt_stat_output_open(struct pt_stat_output *output, uint32_t pid);

/* Whether a message on stderr would land inside text that is for a program. */
bool pt_stat_output_forbids_messages(const struct pt_stat_output *output);

struct pt_error *pt_stat_output_write_interval(struct pt_stat_output *output,
                                               struct pt_count_sheet *sheet,
                                               const struct pt_count_rows *rows);
struct pt_error *pt_stat_output_write_totals(struct pt_stat_output *output,
                                             struct pt_count_sheet *sheet,
                                             const struct pt_count_rows *rows);
