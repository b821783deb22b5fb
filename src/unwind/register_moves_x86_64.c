#include "src/unwind/register_moves.h"

#include "src/process/x86_decoder.h"
#include "src/unwind/arch.h"

#define WORD 8

static unsigned known(unsigned number)
{
    return number == PT_X86_NONE ? PT_NO_REGISTER : number;
}

static void add_pop(struct pt_register_moves *moves, unsigned number)
{
    pt_register_moves_add(moves, PT_MOVE_LOAD, number, PT_X86_SP, 0);
    pt_register_moves_add(moves, PT_MOVE_ADD, PT_X86_SP, PT_X86_SP, WORD);
}

struct pt_register_moves pt_register_moves_at(struct pt_module *module, uint64_t elf_addr)
{
    uint8_t code[PT_X86_LONGEST_INSTRUCTION];
    size_t size = sizeof(code);

    while (size && !pt_module_read(module, elf_addr, code, size))
        size--;

    struct pt_x86_instruction next = pt_x86_decode(code, size, elf_addr);
    struct pt_register_moves moves = {
        .length = next.length,
        .calls = next.action == PT_X86_CALL,
        .goes_on = next.action <= PT_X86_CALL || next.action == PT_X86_BRANCH,
        .target = next.action == PT_X86_BRANCH || next.action == PT_X86_JUMP ? next.number : 0,
        .clobbers = next.clobbers % (1U << PT_X86_NONE)};
    unsigned target = known(next.target), source = known(next.source);

    if (next.action == PT_X86_ADD) {
        pt_register_moves_add(&moves, PT_MOVE_ADD, target, source, (int64_t)next.number);
    } else if (next.action == PT_X86_AND) {
        moves.clobbers |= pt_register_bit(target);
    } else if (next.action == PT_X86_LOAD) {
        pt_register_moves_add(&moves, PT_MOVE_LOAD, target, source, (int64_t)next.number);
    } else if (next.action == PT_X86_STORE) {
        pt_register_moves_add(&moves, PT_MOVE_STORE, source, target, (int64_t)next.number);
    } else if (next.action == PT_X86_PUSH) {
        pt_register_moves_add(&moves, PT_MOVE_STORE, source, PT_X86_SP, -WORD);
        pt_register_moves_add(&moves, PT_MOVE_ADD, PT_X86_SP, PT_X86_SP, -WORD);
    } else if (next.action == PT_X86_POP) {
        add_pop(&moves, target);
    } else if (next.action == PT_X86_LEAVE) {
        pt_register_moves_add(&moves, PT_MOVE_ADD, PT_X86_SP, PT_X86_BP, 0);
        add_pop(&moves, PT_X86_BP);
    }
    /* Capstone does not say that `syscall` writes these. */
    if (size >= 2 && code[0] == 0x0f && code[1] == 0x05)
        moves.clobbers |= pt_register_bit(PT_X86_AX) | pt_register_bit(PT_X86_CX) |
                          pt_register_bit(PT_X86_R8 + 3);
    return moves;
}

unsigned pt_argument_register(uint32_t index)
{
    static const uint8_t numbers[] = {PT_X86_DI, PT_X86_SI, PT_X86_DX,
                                      PT_X86_CX, PT_X86_R8, PT_X86_R8 + 1};

    return index < G_N_ELEMENTS(numbers) ? numbers[index] : PT_NO_REGISTER;
}
