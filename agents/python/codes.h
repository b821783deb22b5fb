/* Names the frames of raw stacks, and remembers what it has read of each code object. */
#pragma once

#include "agents/python/vm.h"

#define PT_PYTHON_UNIT 2 /* the size of an instruction */

/* The instructions that a frame runs. */
struct pt_python_bytecode {
    uint64_t start; /* 0 if the code cannot be read */
    uint64_t size;
    uint64_t pc_base; /* what a frame's pc is added to, to give an address */
};

static inline bool pt_python_bytecode_holds(struct pt_python_bytecode bytecode, uint64_t address)
{
    return address - bytecode.start < bytecode.size;
}

/* What pairing a frame with a native one needs. */
struct pt_python_position {
    uint64_t entry_address; /* if it is an entry */
    struct pt_python_bytecode bytecode;
    uint64_t instruction;
};

/* A raw stack, named. */
struct pt_python_stack {
    struct pt_logical_stack logical;
    struct pt_python_position positions[PT_MAX_RAW_FRAMES];
    bool has_addresses;
};

void pt_python_codes_destroy(struct pt_python_codes *codes);

struct pt_python_bytecode pt_python_bytecode_of(struct pt_python_vm *vm,
                                                const struct pt_raw_frame *frame);

/* Whether the code that @frame ran is still at its address. */
bool pt_python_is_current(const struct pt_python_vm *vm, const struct pt_raw_frame *frame);

/* If the thread @is_collecting garbage, the innermost frame is a marker that says so. */
void pt_python_name_stack(struct pt_python_vm *vm, const struct pt_raw_stack *raw,
                          bool is_collecting, struct pt_python_stack *stack);
