/* What unwinding needs to know of a CPU. One arch_NAME.c is built, and defines all of it. */
#pragma once

#include "src/process/module.h"
#include "src/unwind/cursor.h"
#include "src/unwind/rule.h"

/* Registers go by the kernel's numbers, as in struct pt_registers. */
struct pt_arch {
    uint16_t machine; /* as ELF numbers it */
    uint8_t pc;
    uint8_t sp;
    uint8_t frame_pointer;
    uint8_t link; /* or PT_NO_REGISTER */
    uint8_t syscall_result;
    uint64_t preserved; /* a bit for each that a function must hand back as it found it */

    uint8_t dwarf_count;
    uint8_t from_dwarf[PT_MAX_REGISTERS]; /* libunwind numbers them as DWARF does */

    /* The saved frame pointer and return address are the topmost words of a frame. */
    bool record_ends_frame;

    /* Where the kernel saves the interrupted registers, from a signal trampoline's stack
     * pointer, and in which order. */
    uint32_t context_offset;
    uint8_t context_order[PT_MAX_REGISTERS];
};

extern const struct pt_arch pt_arch;

/* The same CPU running 32-bit code; NULL if that is not unwound. It has the same numbers for its
 * pc, stack pointer and frame pointer, and no context. */
extern const struct pt_arch *const pt_arch_32_bit;

/* A return address without its authentication code. */
uint64_t pt_arch_strip_signature(uint64_t return_addr);

/* Whether a call can have left @elf_addr as its return address. True if the code is unreadable. */
bool pt_arch_follows_call(struct pt_module *module, uint64_t elf_addr);

/* Amends @rule, which holds what the unwind data says, where the instructions at @elf_addr know
 * better: trampolines, and the starts of threads and coroutines. */
void pt_arch_amend_rule(struct pt_module *module, uint64_t elf_addr, struct pt_rule *rule);

/* The length of the code at @entry, if it is the kind that starts a process; otherwise 0. */
uint64_t pt_arch_entry_stub_size(struct pt_module *module, uint64_t entry);

/* Whether the code shows that the function at @pc was not called from @suspect, given that the
 * frame pointer leads to @record_return. All three are relative to @module, and may lie outside. */
bool pt_arch_is_leftover(struct pt_module *module, uint64_t pc, uint64_t record_return,
                         uint64_t suspect);

static inline uint64_t pt_register_bit(unsigned index)
{
    return UINT64_C(1) << index;
}

static inline bool pt_register_get(const struct pt_cursor *cursor, unsigned index, uint64_t *value)
{
    if (index == pt_arch.sp)
        *value = cursor->sp;
    else if (cursor->registers.valid & pt_register_bit(index))
        *value = cursor->registers.value[index];
    else
        return false;
    return true;
}

static inline void pt_register_set(struct pt_cursor *cursor, unsigned index, uint64_t value)
{
    if (index == pt_arch.sp) {
        cursor->sp = value;
    } else if (index == pt_arch.pc) {
        cursor->pc = value;
    } else {
        cursor->registers.value[index] = value;
        cursor->registers.valid |= pt_register_bit(index);
    }
}
