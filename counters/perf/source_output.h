/* The way out for the live source's events. */
#pragma once

#include "src/base/source.h"

/* Passes events on during a read, and keeps those that arise between reads. It moves an event that
 * lies before the horizon up to it, so time 0 means "as early as still possible". */
struct pt_source_output {
    struct pt_sink sink;
    struct pt_sink *reader; /* NULL between reads */
    GQueue kept;
    uint64_t horizon;
};

void pt_source_output_init(struct pt_source_output *output);
void pt_source_output_deinit(struct pt_source_output *output);
void pt_source_output_connect(struct pt_source_output *output,
                              struct pt_sink *reader /* or NULL */);
