/* Values of a frame that no unwind data tells. They are found by following its function's code from
 * the entry, along every branch, and count only if all ways agree. */
#pragma once

#include "src/process/space.h"
#include "src/unwind/cursor.h"

/* Remembers its answers. It belongs to one thread, and must not outlast the modules that it saw. */
struct pt_frame_values;

struct pt_frame_values *pt_frame_values_create(void);
void pt_frame_values_destroy(struct pt_frame_values *values); /* NULL is fine */

/* Fills in the frame pointer of @cursor, which lacks it, if the function keeps it at a fixed
 * distance from the stack pointer. */
bool pt_frame_values_find_frame_pointer(struct pt_frame_values *values,
                                        const struct pt_space *space, struct pt_cursor *cursor);

/* The integer argument @index with which the function of @cursor was called, if it still has it. */
bool pt_frame_values_argument(struct pt_frame_values *values, const struct pt_space *space,
                              const struct pt_cursor *cursor, uint32_t index, uint64_t *argument);
