/* V8's code has no unwind data. It keeps a frame pointer, except in prologues, epilogues, and stubs
 * that make no frame. The instructions ahead tell which. One frame_rule_NAME.c is built. */
#pragma once

#include "agents/lib/memory.h"

enum pt_v8_return {
    PT_V8_IN_FRAME, /* the frame pointer is this code's own */
    PT_V8_ON_STACK, /* with these two it is the caller's */
    PT_V8_IN_REGISTER,
};

/* Where the return address is. */
struct pt_v8_rule {
    uint8_t place;  /* an enum pt_v8_return */
    uint8_t number; /* of the register, or of words above the stack pointer */
};

/* The registers of the interpreter, and the size of what an entry from C++ saves above its frame.
 */
extern const struct pt_v8_cpu {
    uint8_t closure, bytecode, bytecode_offset;
    uint8_t entry_saves;
    uint8_t
        baseline_without_frame; /* so many bytes of baseline code precede the call that makes it */
} pt_v8_cpu;

/* Looks @steps instructions ahead in any code. */
struct pt_v8_rule pt_v8_rule_derive(const struct pt_memory *memory, uint64_t pc, uint32_t steps);
