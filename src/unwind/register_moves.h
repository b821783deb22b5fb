/* What an instruction does with whole registers, in the same terms on every CPU. One
 * register_moves_NAME.c is built. */
#pragma once

#include "src/process/module.h"

#define PT_MOST_MOVES 3

/* Registers go by the kernel's numbers, and PT_NO_REGISTER stands for any other operand. */
struct pt_register_move {
    enum {
        PT_MOVE_ADD,   /* value = base + offset */
        PT_MOVE_LOAD,  /* value = [base + offset] */
        PT_MOVE_STORE, /* [base + offset] = value */
    } kind;
    uint8_t value;
    uint8_t base;
    int32_t offset;
};

struct pt_register_moves {
    uint8_t length; /* of the instruction */
    bool calls;
    bool goes_on;      /* to the next instruction */
    uint64_t target;   /* of a jump or a branch; or 0 */
    uint64_t clobbers; /* a bit for each register that it writes in another way, after the moves */
    uint8_t count;
    struct pt_register_move moves[PT_MOST_MOVES];
};

struct pt_register_moves pt_register_moves_at(struct pt_module *module, uint64_t elf_addr);

/* The register in which a function gets its integer argument @index; or PT_NO_REGISTER. */
unsigned pt_argument_register(uint32_t index);

static inline void pt_register_moves_add(struct pt_register_moves *moves, int kind, unsigned value,
                                         unsigned base, int64_t offset)
{
    moves->moves[moves->count++] = (struct pt_register_move){kind, value, base, (int32_t)offset};
}
