#include "src/unwind/register_moves.h"

#include "src/unwind/aarch64.h"
#include "src/unwind/arch.h"

#define ARGUMENT_REGISTERS 8
#define SP 31 /* where it is a base or the operand of an addition; elsewhere 31 is zero */
#define WORD 8

static unsigned unless_zero(unsigned number)
{
    return number == SP ? PT_NO_REGISTER : number;
}

static void clobber(struct pt_register_moves *moves, unsigned number)
{
    moves->clobbers |= pt_register_bit(unless_zero(number));
}

/* For an access to anything but whole general registers at a fixed distance from the base. */
static void describe_other_access(struct pt_register_moves *moves, uint32_t instruction)
{
    bool vector = instruction >> 26 & 1;
    bool exclusive = (instruction & 0x3f000000) == 0x08000000;

    if (!vector)
        clobber(moves, instruction & 31);
    if (exclusive)
        clobber(moves, instruction >> 16 & 31);
    if (!vector && (exclusive || (instruction & 0x38000000) == 0x28000000))
        clobber(moves, instruction >> 10 & 31);
}

static void describe_access(struct pt_register_moves *moves, uint32_t instruction)
{
    struct pt_aarch64_access access = pt_aarch64_access_of(instruction);
    int kind = access.loads ? PT_MOVE_LOAD : PT_MOVE_STORE;

    if (!access.of_words) {
        describe_other_access(moves, instruction);
        moves->clobbers |= access.writes_back ? pt_register_bit(access.base) : 0;
        return;
    }
    pt_register_moves_add(moves, kind, unless_zero(access.first), access.base, access.offset);
    if (access.is_pair && access.loads && access.first == access.base)
        clobber(moves, access.second);
    else if (access.is_pair)
        pt_register_moves_add(moves, kind, unless_zero(access.second), access.base,
                              access.offset + WORD);
    if (access.writes_back)
        pt_register_moves_add(moves, PT_MOVE_ADD, access.base, access.base, access.distance);
}

static void describe_arithmetic(struct pt_register_moves *moves, uint32_t instruction)
{
    unsigned target = instruction & 31;

    if ((instruction & 0xbf800000) == 0x91000000) /* add or sub, of an immediate */
        pt_register_moves_add(moves, PT_MOVE_ADD, target, instruction >> 5 & 31,
                              pt_aarch64_addend(instruction));
    else if ((instruction & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        pt_register_moves_add(moves, PT_MOVE_ADD, unless_zero(target),
                              unless_zero(instruction >> 16 & 31), 0);
    else if (target != SP || pt_aarch64_may_write_sp(instruction))
        moves->clobbers |= pt_register_bit(target);
}

struct pt_register_moves pt_register_moves_at(struct pt_module *module, uint64_t elf_addr)
{
    uint32_t instruction = pt_aarch64_instruction_at(module, elf_addr);
    int32_t distance = pt_aarch64_conditional_distance(instruction);
    struct pt_register_moves moves = {.length = sizeof(instruction), .goes_on = true};

    if (pt_aarch64_is_call(instruction)) {
        moves.calls = true;
        moves.clobbers = ~(pt_arch.preserved | pt_register_bit(SP));
    } else if (distance) {
        moves.target = elf_addr + distance;
    } else if (pt_aarch64_is_jump(instruction)) {
        moves.goes_on = false;
        moves.target = elf_addr + pt_aarch64_branch_distance(instruction);
    } else if ((instruction & 0xffe0001f) == 0xd4000001) { /* svc */
        clobber(&moves, 0);
    } else if (instruction >> 16 == 0 || (instruction & 0xfd000000) == 0xd4000000) {
        moves.goes_on = false; /* udf, brk, br and ret */
    } else if ((instruction & 0x0a000000) == 0x08000000) {
        describe_access(&moves, instruction);
    } else {
        describe_arithmetic(&moves, instruction);
    }
    return moves;
}

unsigned pt_argument_register(uint32_t index)
{
    return index < ARGUMENT_REGISTERS ? index : PT_NO_REGISTER;
}
