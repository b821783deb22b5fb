/* Names the frames of raw stacks, and remembers what it has named in vm->frame_cache. */
#pragma once

#include "agents/lib/interpreter.h"

void pt_name_stack(struct pt_vm *vm, const struct pt_raw_stack *raw, bool read_late,
                   struct pt_logical_stack *stack);
