/* A profile written out, in any of the formats. Where threads share the profile, the caller holds
 * its lock, and so writes to a memory stream. */
#pragma once

#include <stdio.h>

#include "src/profile/query.h"

struct pt_report_options {
    struct pt_filter filter;
    uint32_t metric;           /* the id of the one to rank by */
    bool per_thread;           /* a section, or a root frame, for each thread */
    bool per_program;          /* likewise, for each program; not both */
    char *const *source_paths; /* as for pt_annotator_map_sources */
    const char *function;      /* borrowed: a name or a signature to narrow to; or NULL */
    uint32_t limit;            /* rows per table, or 0 for all */
    bool no_source;            /* the HTML page gets no text of source lines */
};

#define PT_REPORT_DEFAULTS ((struct pt_report_options){.filter = PT_FILTER_ALL})

struct pt_report;

struct pt_report_format {
    const char *name;
    const char *summary;
    const char *suffixes[3]; /* of the names of files that ask for it; the rest are NULL */
    bool binary;             /* not for a terminal */
    bool sums_only;          /* has no way to express a derived metric */
    bool shows_calls;        /* opens on exact calls, per thread, where they were counted */
    struct pt_error *(*write)(const struct pt_report *report); /* for pt_report_write */
};

/* The first is the default, and one with a NULL name ends the table. */
extern const struct pt_report_format pt_report_formats[];

/* The name of the format that the end of @path asks for, or NULL. @path may be NULL. */
const char *pt_report_format_of_file(const char *path);

/* These two fail with a usage error that lists the names there are. A NULL @name is the default. */
struct pt_error *pt_report_find_format(const char *name, const struct pt_report_format **format);
struct pt_error *pt_report_find_metric(const struct pt_profile *profile, const char *name,
                                       uint32_t *metric);

/* Sets the metric of @options to the one named. Without a @name, that depends on the format, as
 * does whether the report is split per thread. */
struct pt_error *pt_report_choose_metric(const struct pt_report_format *format,
                                         const struct pt_profile *profile, const char *name,
                                         struct pt_report_options *options);

/* Writes and flushes @out. Options that the format or the profile cannot meet are refused before
 * the first byte. A closed pipe is an error only where the caller ignores SIGPIPE. */
struct pt_error *pt_report_write(const struct pt_report_format *format,
                                 const struct pt_profile *profile,
                                 const struct pt_report_options *options, FILE *out);
