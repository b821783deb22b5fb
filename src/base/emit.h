/* Emits the events that belong to no thread. */
#pragma once

#include "src/base/source.h"

void pt_emit_fact(struct pt_sink *sink, const char *key, const char *value);
void pt_emit_note(struct pt_sink *sink, enum pt_note_level level, const char *remedy,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);
