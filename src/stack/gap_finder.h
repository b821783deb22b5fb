/* Finds the parts of a deep stack that no walk needs, so that later samples need not read them. */
#pragma once

#include "src/base/overflow_handler.h"
#include "src/unwind/cursor.h"

/* A frame is worth noting from this size. */
#define PT_WIDE_FRAME ((uint64_t)32 * 1024)

/* A step has led from a wide frame at @callee_sp to @caller. */
void pt_find_gap_in_frame(struct pt_walk_outcome *outcome, uint64_t callee_sp,
                          const struct pt_cursor *caller);

/* Between a thread's first frame and the top of its stack lie its thread-local variables. */
void pt_find_gap_in_root(struct pt_walk_outcome *outcome, const struct pt_cursor *root);
