/* The way out for the live source's events. */
#pragma once

#include "src/base/source.h"

/* Passes events on during a read, and keeps those that arise between reads. It moves an event that
 * lies before the horizon up to it, so time 0 means "as early as still possible". */
struct pt_outlet {
    struct pt_sink sink;
    struct pt_sink *reader; /* NULL between reads */
    GQueue kept;
    uint64_t horizon;
};

void pt_outlet_init(struct pt_outlet *outlet);
void pt_outlet_deinit(struct pt_outlet *outlet);
void pt_outlet_connect(struct pt_outlet *outlet, struct pt_sink *reader /* or NULL */);

void pt_emit_fact(struct pt_sink *sink, const char *key, const char *value);
void pt_emit_note(struct pt_sink *sink, enum pt_note_level level, const char *remedy,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);
