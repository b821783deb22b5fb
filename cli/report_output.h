/* Where report and diff write, and in which format. */
#pragma once

#include "cli/options.h"
#include "src/report/report.h"

/* The format that --format or else the name of -o asks for. It refuses an output that would harm a
 * recording or a terminal. */
struct pt_error *pt_report_output_choose(const struct pt_options *options,
                                         const struct pt_report_format **format);

bool pt_report_output_is_file(const struct pt_options *options);

/* Has @write fill the output. The file is opened at the first byte, so a report that is refused
 * leaves it as it was. */
typedef struct pt_error *pt_output_fn(void *user, FILE *out);
struct pt_error *pt_report_output_write(const struct pt_options *options, pt_output_fn *write,
                                        void *user);

/* Refuses to give a recording a name that promises a report. @path may be NULL. */
struct pt_error *pt_check_recording_name(const char *path);
