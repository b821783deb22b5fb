/* Emits the mappings that a process has now, for which no record may have come. */
#pragma once

#include "src/base/source.h"

/* Emits those of @pid as of @time, the executable ones alone unless @with_data. Emits none if they
 * still match *digest, which it updates; 0 matches nothing. */
void pt_emit_mappings(uint32_t pid, uint64_t time, bool with_data, uint64_t *digest,
                      struct pt_sink *sink);
