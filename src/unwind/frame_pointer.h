/* The step through code that has no unwind data. */
#pragma once

#include "src/unwind/cursor.h"
#include "src/unwind/rule_cache.h"

/* Fills in @caller from the record at the frame pointer, if that can be shown to be this frame's
 * own. A function that makes none leaves its caller's there, and following it would skip a frame.
 */
enum pt_step pt_frame_pointer_step(struct pt_rule_cache *cache, const struct pt_space *space,
                                   const struct pt_cursor *cursor, struct pt_cursor *caller);
