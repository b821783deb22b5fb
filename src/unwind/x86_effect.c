#include "src/unwind/x86_effect.h"

#include <asm/perf_regs.h>
#include <capstone.h>
#include <glib.h>

#include "src/process/x86_length.h"
#include "src/unwind/arch.h"

#define OLD(name, low)                                                                             \
    {                                                                                              \
        PERF_REG_X86_##name,                                                                       \
        {                                                                                          \
            X86_REG_R##name, X86_REG_E##name, X86_REG_##name, X86_REG_##low                        \
        }                                                                                          \
    }
#define NEW(name)                                                                                  \
    {                                                                                              \
        PERF_REG_X86_##name,                                                                       \
        {                                                                                          \
            X86_REG_##name, X86_REG_##name##D, X86_REG_##name##W, X86_REG_##name##B                \
        }                                                                                          \
    }

static const struct {
    uint8_t index;
    x86_reg names[4]; /* the whole register, then its parts */
} registers[] = {
    OLD(AX, AL),  OLD(BX, BL),  OLD(CX, CL), OLD(DX, DL), OLD(SI, SIL), OLD(DI, DIL),
    OLD(BP, BPL), OLD(SP, SPL), NEW(R8),     NEW(R9),     NEW(R10),     NEW(R11),
    NEW(R12),     NEW(R13),     NEW(R14),    NEW(R15),
};

struct pt_effect_decoder {
    csh handle;
    cs_insn *decoded; /* NULL if Capstone lacks this architecture */
};

struct pt_effect_decoder *pt_effect_decoder_create(void)
{
    struct pt_effect_decoder *decoder = g_new0(struct pt_effect_decoder, 1);

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->decoded = cs_malloc(decoder->handle);
    }
    return decoder;
}

void pt_effect_decoder_destroy(struct pt_effect_decoder *decoder)
{
    if (decoder->decoded) {
        cs_free(decoder->decoded, 1);
        cs_close(&decoder->handle);
    }
    g_free(decoder);
}

static uint8_t index_of(unsigned name, bool or_part)
{
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        for (size_t part = 0; part < (or_part ? G_N_ELEMENTS(registers->names) : 1); part++) {
            if (registers[i].names[part] == name)
                return registers[i].index;
        }
    }
    return PT_NO_REGISTER;
}

static uint8_t whole_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? index_of(operand->reg, false) : PT_NO_REGISTER;
}

static uint8_t plain_base(const cs_x86_op *operand)
{
    bool plain = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                 operand->mem.segment == X86_REG_INVALID;

    return plain ? index_of(operand->mem.base, false) : PT_NO_REGISTER;
}

static struct pt_x86_effect effect(enum pt_x86_action action, uint8_t subject, uint8_t base,
                                   int64_t number)
{
    return (struct pt_x86_effect){
        .action = action, .subject = subject, .base = base, .number = number};
}

static struct pt_x86_effect spoil_written(const struct pt_effect_decoder *decoder)
{
    struct pt_x86_effect result = {.action = PT_X86_OTHER};
    cs_regs read, written;
    uint8_t read_count, written_count;

    if (cs_regs_access(decoder->handle, decoder->decoded, read, &read_count, written,
                       &written_count) != CS_ERR_OK)
        return (struct pt_x86_effect){.action = PT_X86_DEAD_END};
    for (uint8_t i = 0; i < written_count; i++)
        result.spoiled |= (uint32_t)pt_register_bit(index_of(written[i], true));
    return result;
}

static struct pt_x86_effect of_two_operands(const struct pt_effect_decoder *decoder)
{
    unsigned id = decoder->decoded->id;
    const cs_x86_op *to = decoder->decoded->detail->x86.operands;
    const cs_x86_op *from = to + 1;
    uint8_t subject = whole_register(to);

    if (id == X86_INS_MOV && plain_base(to) != PT_NO_REGISTER)
        return effect(PT_X86_STORE, whole_register(from), plain_base(to), to->mem.disp);
    if (subject == PT_NO_REGISTER)
        return spoil_written(decoder);
    if (from->type == X86_OP_MEM && (id == X86_INS_MOV || id == X86_INS_LEA))
        return effect(id == X86_INS_MOV ? PT_X86_LOAD : PT_X86_SET, subject, plain_base(from),
                      from->mem.disp);
    if (id == X86_INS_MOV)
        return effect(PT_X86_SET, subject, whole_register(from), 0);
    if (from->type == X86_OP_IMM && (id == X86_INS_ADD || id == X86_INS_SUB))
        return effect(PT_X86_SET, subject, subject, id == X86_INS_ADD ? from->imm : -from->imm);
    if (from->type == X86_OP_IMM && id == X86_INS_AND)
        return effect(PT_X86_MASK, subject, subject, from->imm);
    return spoil_written(decoder);
}

static struct pt_x86_effect of_decoded(const struct pt_effect_decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86 *x86 = &decoded->detail->x86;

    switch (decoded->id) {
    case X86_INS_RET:
        return (struct pt_x86_effect){.action = PT_X86_RETURN};
    case X86_INS_LEAVE:
        return (struct pt_x86_effect){.action = PT_X86_LEAVE};
    case X86_INS_INT3:
    case X86_INS_UD2:
    case X86_INS_HLT:
        return (struct pt_x86_effect){.action = PT_X86_DEAD_END};
    case X86_INS_CALL:
        return (struct pt_x86_effect){
            .action = PT_X86_CALL,
            .number = x86->operands->type == X86_OP_IMM ? x86->operands->imm - decoded->size : 0,
            .spoiled = ~(uint32_t)(pt_arch.preserved | pt_register_bit(pt_arch.sp))};
    case X86_INS_PUSH:
    case X86_INS_POP:
        return effect(decoded->id == X86_INS_PUSH ? PT_X86_PUSH : PT_X86_POP,
                      whole_register(x86->operands), PT_NO_REGISTER, 0);
    default:
        break;
    }
    if (!cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP))
        return x86->op_count == 2 ? of_two_operands(decoder) : spoil_written(decoder);
    if (x86->operands->type != X86_OP_IMM)
        return (struct pt_x86_effect){
            .action = x86->operands->type == X86_OP_REG ? PT_X86_HAND_OVER : PT_X86_DEAD_END};
    return effect(decoded->id == X86_INS_JMP ? PT_X86_JUMP : PT_X86_BRANCH, PT_NO_REGISTER,
                  PT_NO_REGISTER, x86->operands->imm - decoded->size);
}

struct pt_x86_effect pt_effect_decode(struct pt_effect_decoder *decoder, const uint8_t *code,
                                      size_t left)
{
    size_t vector_size = pt_x86_vector_length(code, left);
    uint64_t address = 0;

    /* No function unwinds its frame with these, and Capstone knows only some of them. */
    if (vector_size && vector_size <= left)
        return (struct pt_x86_effect){.action = PT_X86_OTHER, .size = vector_size};
    if (!decoder->decoded ||
        !cs_disasm_iter(decoder->handle, &code, &left, &address, decoder->decoded))
        return (struct pt_x86_effect){.action = PT_X86_DEAD_END};

    struct pt_x86_effect result = of_decoded(decoder);
    result.size = decoder->decoded->size;
    return result;
}
