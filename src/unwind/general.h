/* The general case: one step by libunwind, over the copied stack and a module's .eh_frame. */
#pragma once

#include "src/unwind/cursor.h"
#include "src/unwind/rule_cache.h"

struct pt_general;

/* Borrows @cache, for the modules' images. */
struct pt_general *pt_general_create(struct pt_rule_cache *cache);
void pt_general_destroy(struct pt_general *general);

/* Fills in @caller, which the caller of this function has yet to judge. @rule is @cursor's.
 * It is PT_STEP_STUCK also for data that libunwind cannot read. */
enum pt_step pt_general_step(struct pt_general *general, const struct pt_space *space,
                             const struct pt_rule *rule, const struct pt_cursor *cursor,
                             struct pt_cursor *caller);
