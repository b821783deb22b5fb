/* Finds a caller from instructions alone, by running them from the sampled one up to a return. One
 * return_path_NAME.c is built. */
#pragma once

#include "src/unwind/cursor.h"

/* Remembers what it has decoded of one function. */
struct pt_return_paths;

/* Borrows @bytes, which lie at @start in the target. */
struct pt_return_paths *pt_return_paths_create(const uint8_t *bytes, uint64_t start, uint64_t size);
void pt_return_paths_destroy(struct pt_return_paths *paths);

/* PT_STEP_CALLER fills in @caller, which has yet to be judged. With @tail_calls, a jump through a
 * register counts as one, where no way leads to a return. */
enum pt_step pt_return_paths_follow(struct pt_return_paths *paths, bool tail_calls,
                                    const struct pt_cursor *cursor, struct pt_cursor *caller);

/* Whether a call within the function ends at @return_addr. */
bool pt_return_paths_has_call(struct pt_return_paths *paths, uint64_t return_addr);
