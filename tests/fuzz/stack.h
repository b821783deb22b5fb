/* A sampled thread, with its registers and stack taken from an input. */
#pragma once

#include "src/unwind/cursor.h"
#include "tests/fuzz/target.h"

#define STACK_START 0x7000
#define MOST_STEPS 4096 /* far more than a walk over any input's stack can take */

/* Borrows @stack. Every register but the pc points into it. */
static inline struct pt_cursor cursor_at(uint64_t pc, const void *stack, size_t size)
{
    struct pt_cursor cursor = {.pc = pc,
                               .sp = STACK_START,
                               .registers.valid = (UINT64_C(1) << PT_MAX_REGISTERS) - 1,
                               .stack = stack,
                               .stack_start = STACK_START,
                               .stack_size = size};

    for (int i = 0; i < PT_MAX_REGISTERS; i++)
        cursor.registers.value[i] = STACK_START + 2 * sizeof(uint64_t);
    return cursor;
}
