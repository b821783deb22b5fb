/* The slow step, for rules with DWARF expressions: by libunwind, over the copied stack and a
 * module's .eh_frame. */
#pragma once

#include "src/unwind/cursor.h"
#include "src/unwind/rule_cache.h"

struct pt_libunwind;

/* Borrows @cache, for the modules' images. */
struct pt_libunwind *pt_libunwind_create(struct pt_rule_cache *cache);
void pt_libunwind_destroy(struct pt_libunwind *libunwind);

/* Fills in @caller, which the caller of this function has yet to judge. @rule is @cursor's.
 * It is PT_STEP_STUCK also for data that libunwind cannot read. */
enum pt_step pt_libunwind_step(struct pt_libunwind *libunwind, const struct pt_space *space,
                               const struct pt_rule *rule, const struct pt_cursor *cursor,
                               struct pt_cursor *caller);
