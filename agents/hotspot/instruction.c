#include "agents/hotspot/instruction.h"

#include <capstone.h>
#include <glib.h>

#include "src/process/x86_length.h"

struct pt_x86_decoder {
    csh handle;
    cs_insn *decoded;
};

/* Each register, and then its parts. */
static const x86_reg families[PT_X86_NONE][5] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

struct pt_x86_decoder *pt_x86_decoder_create(void)
{
    csh handle;

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return NULL;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

    struct pt_x86_decoder decoder = {handle, cs_malloc(handle)};
    return g_memdup2(&decoder, sizeof(decoder));
}

void pt_x86_decoder_destroy(struct pt_x86_decoder *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
    g_free(decoder);
}

/* Only the first @widths of each family count. */
static uint8_t family_of(unsigned name, size_t widths)
{
    for (unsigned family = 0; name != X86_REG_INVALID && family < PT_X86_NONE; family++) {
        for (size_t width = 0; width < widths; width++) {
            if (families[family][width] == name)
                return family;
        }
    }
    return PT_X86_NONE;
}

static uint8_t whole_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? family_of(operand->reg, 1) : PT_X86_NONE;
}

/* The register of an address that is no more than a register and a displacement. */
static uint8_t plain_base(const cs_x86_op *operand)
{
    bool plain = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                 operand->mem.segment == X86_REG_INVALID;

    return plain ? family_of(operand->mem.base, 1) : PT_X86_NONE;
}

static uint16_t written_registers(const struct pt_x86_decoder *decoder)
{
    cs_regs read;
    cs_regs written;
    uint8_t read_count;
    uint8_t count;
    uint32_t mask = 0;

    if (cs_regs_access(decoder->handle, decoder->decoded, read, &read_count, written, &count))
        return UINT16_MAX;
    for (uint8_t i = 0; i < count; i++)
        mask |= 1U << family_of(written[i], G_N_ELEMENTS(families[0]));
    return (uint16_t)mask;
}

static struct pt_x86_instruction doing(enum pt_x86_action action, uint8_t target, uint8_t source,
                                       uint64_t number)
{
    return (struct pt_x86_instruction){
        .action = action, .target = target, .source = source, .number = number};
}

static struct pt_x86_instruction bare(enum pt_x86_action action)
{
    return doing(action, PT_X86_NONE, PT_X86_NONE, 0);
}

/* Of the stores through the frame pointer, only that of a return address matters. */
static struct pt_x86_instruction describe_move(const cs_x86_op *to, const cs_x86_op *from)
{
    uint8_t target = whole_register(to);
    uint8_t base = plain_base(to);

    if (target != PT_X86_NONE && from->type == X86_OP_MEM)
        return doing(PT_X86_LOAD, target, plain_base(from), from->mem.disp);
    if (target != PT_X86_NONE)
        return doing(PT_X86_ADD, target, whole_register(from), 0);
    if ((base == PT_X86_SP || (base == PT_X86_BP && to->mem.disp == 8)) &&
        to->size == sizeof(uint64_t))
        return doing(PT_X86_STORE, base, whole_register(from), to->mem.disp);
    return bare(PT_X86_OTHER);
}

static struct pt_x86_instruction describe_arithmetic(unsigned id, const cs_x86_op *to,
                                                     const cs_x86_op *from)
{
    uint8_t target = whole_register(to);

    if (target != PT_X86_NONE && id == X86_INS_LEA)
        return doing(PT_X86_ADD, target, plain_base(from), from->mem.disp);
    if (target == PT_X86_NONE || from->type != X86_OP_IMM)
        return bare(PT_X86_OTHER);

    uint64_t number = (uint64_t)(int32_t)from->imm;
    return doing(id == X86_INS_AND ? PT_X86_AND : PT_X86_ADD, target, target,
                 id == X86_INS_SUB ? -number : number);
}

static struct pt_x86_instruction describe_jump(const cs_x86_op *to)
{
    if (to->type == X86_OP_IMM)
        return doing(PT_X86_JUMP, PT_X86_NONE, PT_X86_NONE, to->imm);
    if (to->type == X86_OP_MEM && to->mem.index != X86_REG_INVALID)
        return bare(PT_X86_JUMP_TABLE);
    return doing(PT_X86_JUMP_INDIRECT, PT_X86_NONE, whole_register(to), 0);
}

static struct pt_x86_instruction describe(const struct pt_x86_decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86_op *first = decoded->detail->x86.operands;

    switch (decoded->id) {
    case X86_INS_MOV:
        return describe_move(first, first + 1);
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_LEA:
        return describe_arithmetic(decoded->id, first, first + 1);
    case X86_INS_PUSH:
        return doing(PT_X86_PUSH, PT_X86_NONE, whole_register(first), 0);
    case X86_INS_POP:
        return doing(PT_X86_POP, whole_register(first), PT_X86_NONE, 0);
    case X86_INS_PUSHFQ:
        return bare(PT_X86_PUSH);
    case X86_INS_POPFQ:
        return bare(PT_X86_POP);
    case X86_INS_LEAVE:
        return bare(PT_X86_LEAVE);
    case X86_INS_CALL:
        return doing(PT_X86_CALL, PT_X86_NONE, PT_X86_NONE,
                     first->type == X86_OP_IMM ? first->imm : 0);
    case X86_INS_RET:
        return bare(PT_X86_RETURN);
    case X86_INS_JMP:
        return describe_jump(first);
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD0:
    case X86_INS_UD2:
        return bare(PT_X86_TRAP);
    default:
        return cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP)
                   ? doing(PT_X86_BRANCH, PT_X86_NONE, PT_X86_NONE, first->imm)
                   : bare(PT_X86_OTHER);
    }
}

static bool uses_frame(const cs_x86 *x86)
{
    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (plain_base(operand) == PT_X86_BP && operand->mem.disp < 0)
            return true;
    }
    return false;
}

struct pt_x86_instruction pt_x86_decode(struct pt_x86_decoder *decoder, uint64_t address,
                                        const uint8_t *code, size_t size)
{
    struct pt_x86_instruction instruction = bare(PT_X86_OTHER);

    /* HotSpot's vector instructions leave the stack pointer alone. */
    instruction.length = pt_x86_vector_length(code, size);
    if (instruction.length)
        return instruction;
    if (!cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded))
        return bare(PT_X86_TRAP);

    instruction = describe(decoder);
    instruction.length = decoder->decoded->size;
    instruction.uses_frame = uses_frame(&decoder->decoded->detail->x86);
    if (instruction.action == PT_X86_OTHER)
        instruction.spoils = written_registers(decoder);
    return instruction;
}
