/* Our image of one thread's deep stack, kept up to date from the pages that have changed. */
#pragma once

#include "src/base/event.h"

struct pt_deep_copy;

/* Makes *mirror if it is NULL. */
void pt_deep_copy_update(struct pt_deep_copy **mirror, const struct pt_stack_page *pages,
                         uint32_t count);
void pt_deep_copy_destroy(struct pt_deep_copy *mirror); /* NULL is fine */

/* Points @sample's stack at the mirror until the next update, if its stack pointer lies in there.
 * False, and changes nothing, unless every page is the one that it saw. @mirror may be NULL. */
bool pt_deep_copy_apply(const struct pt_deep_copy *mirror, struct pt_sample_event *sample);
