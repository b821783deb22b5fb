/* Reads an interpreter's stack for a block that still lasts, which needs no privileges. */
#pragma once

#include "agents/lib/late_read.h"

/* Within step() or walk_end(), for a walk that came with no stack: the stack of thread @tid if it
 * is blocked with the native stack that was walked, up to @loop_sp, that of the interpreter's
 * innermost loop. Otherwise NULL. It lasts until @reader's next read. */
const struct pt_raw_stack *pt_read_if_still_blocked(struct pt_late_reader *reader,
                                                    const struct pt_vm *vm, uint32_t tid,
                                                    uint64_t loop_sp);
