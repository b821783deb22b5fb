/* Finds in Ruby's machine code what no header has, and what has no symbol in a stripped build. */
#pragma once

#include "agents/lib/interpreter.h"

/* All 0 if the code is not as expected. */
struct pt_ruby_globals {
    uint64_t vm;              /* the address of the pointer to it */
    uint64_t collector;       /* the offset of a pointer in the VM */
    uint64_t collector_flags; /* the offset of a byte in what that points to */
    unsigned flag_collecting;
};

/* Reads them off rb_during_gc(), which every Ruby exports. */
struct pt_ruby_globals pt_ruby_find_globals(const struct pt_vm *vm);

/* Finds rb_vm_exec() from any @instruction of Ruby code, which is an address in the interpreter's
 * loop. */
bool pt_ruby_find_entry(const struct pt_vm *vm, uint64_t instruction,
                        struct pt_function_range *entry);

/* Whether @address, in Ruby's own code, can be a return address. */
bool pt_ruby_follows_call(const struct pt_vm *vm, uint64_t address);
