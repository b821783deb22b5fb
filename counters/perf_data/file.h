/* Opens one of perf's files, and reads all that lies outside its stream of records. */
#pragma once

#include "counters/perf_data/description.h"
#include "src/base/error.h"

struct pt_perf_file {
    char *name; /* for messages */
    int fd;     /* stands at the first record */
    uint64_t data_offset;
    uint64_t data_size; /* or PT_STREAM_UNBOUNDED */
    bool unfinished;    /* perf never came back to complete the header */
    bool tail_damaged;  /* the sections after the records are not all there */
};

/* Deinitialise @file even after an error. */
struct pt_error *pt_perf_file_init(struct pt_perf_file *file, const char *path,
                                   struct pt_description *description);
void pt_perf_file_deinit(struct pt_perf_file *file);
