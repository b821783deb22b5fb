/* Registers and a copy of the stack to frames, one step at a time. */
#pragma once

#include <glib.h>

#include "src/process/space.h"
#include "src/unwind/cursor.h"
#include "src/unwind/rule.h"

/* Holds caches. It belongs to one thread, and must be destroyed before the modules that it saw,
 * which all come from one set. */
struct pt_unwinder;

struct pt_unwinder *pt_unwinder_create(void);
void pt_unwinder_destroy(struct pt_unwinder *unwinder); /* NULL is fine */

/* The registers that a sample must carry, as perf_event_attr.sample_regs_user. */
uint64_t pt_unwinder_register_mask(void);

/* Moves to the caller. After any other result the cursor is where it was. Whatever the stack and
 * the modules hold, repeated steps come to an end. */
enum pt_step pt_unwinder_step(struct pt_unwinder *unwinder, const struct pt_space *space,
                              struct pt_cursor *cursor);

/* Appends to @addresses, of uint64_t, the code address of each frame from @cursor outwards, and
 * returns the last step: PT_STEP_STUCK after @most frames. It finds what single steps would, but
 * faster, and leaves @cursor anywhere on the way. */
enum pt_step pt_unwinder_walk(struct pt_unwinder *unwinder, const struct pt_space *space,
                              struct pt_cursor *cursor, size_t most, GArray *addresses);

/* The stack pointer that a step would reach, where the registers alone tell; otherwise 0. */
uint64_t pt_unwinder_callers_sp(struct pt_unwinder *unwinder, const struct pt_space *space,
                                const struct pt_cursor *cursor);

/* See pt_frame_values_argument(). */
bool pt_unwinder_argument(struct pt_unwinder *unwinder, const struct pt_space *space,
                          const struct pt_cursor *cursor, uint32_t index, uint64_t *argument);

/* Steps by a PT_RULE_SIMPLE @rule, which need not come from a module. */
enum pt_step pt_unwinder_step_by_rule(struct pt_unwinder *unwinder, const struct pt_space *space,
                                      const struct pt_rule *rule, struct pt_cursor *cursor);

/* Moves to a @caller that was found by other means, if a function can return there. */
bool pt_unwinder_move_to(struct pt_unwinder *unwinder, const struct pt_space *space,
                         struct pt_cursor *cursor, struct pt_cursor *caller);

/* Whether @runtime_addr is code of which no unwind data says anything. */
bool pt_unwinder_lacks_data(struct pt_unwinder *unwinder, const struct pt_space *space,
                            uint64_t runtime_addr);

enum pt_step_path {
    PT_PATH_RULE,
    PT_PATH_LIBUNWIND,
    PT_PATH_EXPRESSION,
    PT_PATH_SIGNAL_CONTEXT,
    PT_PATH_FRAME_POINTER,
    PT_STEP_PATHS
};

/* How many steps have been tried by way of @path. */
uint64_t pt_unwinder_step_count(const struct pt_unwinder *unwinder, enum pt_step_path path);

/* From now on libunwind takes every step that .eh_frame describes, as a check on the rules. */
void pt_unwinder_force_libunwind(struct pt_unwinder *unwinder);
