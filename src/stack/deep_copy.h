/* Our copy of one thread's deep stack, kept up to date from the pages that have changed. */
#pragma once

#include "src/base/event.h"

struct pt_deep_copy;

/* Makes *copy if it is NULL. */
void pt_deep_copy_update(struct pt_deep_copy **copy, const struct pt_stack_page *pages,
                         uint32_t count);
void pt_deep_copy_destroy(struct pt_deep_copy *copy); /* NULL is fine */

/* Points @sample's stack at the copy until the next update, if its stack pointer lies in there.
 * False, and changes nothing, unless every page is the one that it saw. @copy may be NULL. */
bool pt_deep_copy_apply(const struct pt_deep_copy *copy, struct pt_sample_event *sample);
