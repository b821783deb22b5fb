/* Puts a sample's Python frames among its native ones. Each native frame of the loop runs a stretch
 * of them, from an entry inwards. An entry's address says which loop that is; in 3.9, which has no
 * such addresses, they are counted. */
#pragma once

#include "agents/python/codes.h"
#include "agents/python/native_frames.h"

/* The end of a walk. */
struct pt_python_pairing {
    struct pt_python_vm *vm;
    const struct pt_python_native_stack *native;
    uint32_t depth;
    bool whole;
    bool is_late; /* so the stack is approximate unless it fits the native one */
};

/* Inserts @stack, which it changes; or with NULL a marker, if Python code was running. */
void pt_python_insert_frames(const struct pt_python_pairing *pairing,
                             struct pt_python_stack *stack);
