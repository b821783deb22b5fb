#include "src/process/x86_decoder.h"

#include <capstone.h>
#include <glib.h>

/* ax, cx, dx, si, di, and r8 to r11 */
#define CLOBBERED_BY_CALLS (0x3d | 0xf << PT_X86_R8)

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
    [PT_X86_R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

struct capstone {
    csh handle;
    cs_insn *decoded; /* NULL if Capstone lacks this architecture */
};

static void close_capstone(void *data)
{
    struct capstone *capstone = data;

    if (capstone->decoded) {
        cs_free(capstone->decoded, 1);
        cs_close(&capstone->handle);
    }
    g_free(capstone);
}

/* A handle is large, and serves one thread. */
static const struct capstone *capstone_of_thread(void)
{
    static GPrivate own = G_PRIVATE_INIT(close_capstone);
    struct capstone *capstone = g_private_get(&own);

    if (capstone)
        return capstone;
    capstone = g_new0(struct capstone, 1);
    g_private_set(&own, capstone);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone->handle) == CS_ERR_OK) {
        cs_option(capstone->handle, CS_OPT_DETAIL, CS_OPT_ON);
        capstone->decoded = cs_malloc(capstone->handle);
    }
    return capstone;
}

/* Only the first @widths of each family count. */
static uint8_t family_of(unsigned name, size_t widths)
{
    for (unsigned family = 0; name != X86_REG_INVALID && family < PT_X86_NONE; family++) {
        for (size_t width = 0; width < widths && families[family][width]; width++) {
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

static struct pt_x86_instruction describe_other(const struct capstone *capstone)
{
    struct pt_x86_instruction result = bare(PT_X86_OTHER);
    cs_regs read, written;
    uint8_t read_count, count;

    if (cs_regs_access(capstone->handle, capstone->decoded, read, &read_count, written, &count))
        return bare(PT_X86_TRAP);
    for (uint8_t i = 0; i < count; i++)
        result.clobbers |= 1U << pt_x86_register_of(written[i]);
    return result;
}

static struct pt_x86_instruction describe_data(const struct capstone *capstone)
{
    unsigned id = capstone->decoded->id;
    const cs_x86_op *to = capstone->decoded->detail->x86.operands;
    const cs_x86_op *from = to + 1;
    uint8_t target = whole_register(to);

    if (id == X86_INS_MOV && plain_base(to) != PT_X86_NONE)
        return doing(PT_X86_STORE, plain_base(to), whole_register(from), to->mem.disp);
    if (target == PT_X86_NONE)
        return describe_other(capstone);
    if (from->type == X86_OP_MEM && (id == X86_INS_MOV || id == X86_INS_LEA))
        return doing(id == X86_INS_MOV ? PT_X86_LOAD : PT_X86_ADD, target, plain_base(from),
                     from->mem.disp);
    if (id == X86_INS_MOV)
        return doing(PT_X86_ADD, target, whole_register(from), 0);
    if (from->type != X86_OP_IMM || (id != X86_INS_ADD && id != X86_INS_SUB && id != X86_INS_AND))
        return describe_other(capstone);

    uint64_t number = (uint64_t)(int32_t)from->imm;
    return doing(id == X86_INS_AND ? PT_X86_AND : PT_X86_ADD, target, target,
                 id == X86_INS_SUB ? -number : number);
}

static struct pt_x86_instruction describe_jump(unsigned id, const cs_x86_op *to)
{
    if (to->type == X86_OP_IMM)
        return doing(id == X86_INS_JMP ? PT_X86_JUMP : PT_X86_BRANCH, PT_X86_NONE, PT_X86_NONE,
                     to->imm);
    if (to->type == X86_OP_MEM && to->mem.index != X86_REG_INVALID)
        return bare(PT_X86_JUMP_TABLE);
    return doing(PT_X86_JUMP_INDIRECT, PT_X86_NONE, whole_register(to), 0);
}

static struct pt_x86_instruction describe(const struct capstone *capstone)
{
    const cs_insn *decoded = capstone->decoded;
    const cs_x86_op *first = decoded->detail->x86.operands;

    switch (decoded->id) {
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
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD0:
    case X86_INS_UD2:
        return bare(PT_X86_TRAP);
    default:
        return cs_insn_group(capstone->handle, decoded, CS_GRP_JUMP)
                   ? describe_jump(decoded->id, first)
                   : describe_data(capstone);
    }
}

uint8_t pt_x86_register_of(unsigned name)
{
    return family_of(name, G_N_ELEMENTS(families[0]));
}

const cs_insn *pt_x86_decode_operands(const uint8_t *code, size_t size, uint64_t address,
                                      uint32_t *clobbers)
{
    const struct capstone *capstone = capstone_of_thread();
    size_t vector_length = pt_x86_vector_length(code, size);

    if (!capstone->decoded ||
        !cs_disasm_iter(capstone->handle, &code, &size, &address, capstone->decoded) ||
        (vector_length && vector_length != capstone->decoded->size))
        return NULL;

    struct pt_x86_instruction effects = describe_other(capstone);
    *clobbers = effects.clobbers;
    return effects.action == PT_X86_TRAP ? NULL : capstone->decoded;
}

struct pt_x86_instruction pt_x86_decode(const uint8_t *code, size_t size, uint64_t address)
{
    const struct capstone *capstone = capstone_of_thread();
    struct pt_x86_instruction result = bare(PT_X86_OTHER);

    /* No function builds or undoes its frame with vector instructions. */
    result.length = pt_x86_vector_length(code, size);
    if (result.length)
        return result;
    if (!capstone->decoded ||
        !cs_disasm_iter(capstone->handle, &code, &size, &address, capstone->decoded))
        return bare(PT_X86_TRAP);

    const cs_x86 *x86 = &capstone->decoded->detail->x86;
    result = describe(capstone);
    result.length = capstone->decoded->size;
    if (result.action == PT_X86_CALL)
        result.clobbers = CLOBBERED_BY_CALLS;
    for (const cs_x86_op *each = x86->operands; each < x86->operands + x86->op_count; each++)
        result.uses_frame |= plain_base(each) == PT_X86_BP && each->mem.disp < 0;
    return result;
}
