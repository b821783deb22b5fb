/* Capstone 4 is often wrong about which operands an instruction writes, so that is decided here. */
#include <capstone.h>

#include "src/data/dataflow.h"
#include "src/process/x86_decoder.h"

#define BIT(name) (UINT32_C(1) << PT_X86_##name)
#define R12_TO_R15 (UINT32_C(15) << (PT_X86_R8 + 4))
#define WORD 8

struct x86_execution {
    struct pt_dataflow *flow;
    const cs_insn *decoded;
    const cs_x86_op *operands;
    unsigned count;
    pt_term_id loaded; /* the value of the memory operand */
};

static struct pt_control_step step(const uint8_t *code, size_t size, uint64_t elf_addr)
{
    struct pt_x86_instruction instruction = pt_x86_decode(code, size, elf_addr);
    bool is_direct = instruction.action == PT_X86_BRANCH || instruction.action == PT_X86_JUMP;

    return (struct pt_control_step){instruction.length,
                                    instruction.action == PT_X86_BRANCH ? PT_CONTROL_BRANCH
                                    : instruction.action == PT_X86_CALL ? PT_CONTROL_CALL
                                    : instruction.action > PT_X86_CALL  ? PT_CONTROL_LEAVES
                                                                        : PT_CONTROL_NEXT,
                                    is_direct ? instruction.number : 0};
}

static pt_term_id register_value(struct pt_dataflow *flow, unsigned name)
{
    uint8_t family = pt_x86_register_of(name);
    bool is_high_byte =
        name == X86_REG_AH || name == X86_REG_BH || name == X86_REG_CH || name == X86_REG_DH;

    return family == PT_X86_NONE || is_high_byte ? pt_flow_term(flow, PT_TERM_UNKNOWN, 0)
                                                 : flow->state.registers[family];
}

/* Without its segment. */
static pt_term_id offset_of(const struct x86_execution *execution, const x86_op_mem *memory)
{
    struct pt_dataflow *flow = execution->flow;
    const cs_insn *decoded = execution->decoded;
    pt_term_id address =
        memory->base == X86_REG_RIP
            ? pt_flow_term(flow, PT_TERM_MODULE_ADDRESS, decoded->address + decoded->size)
        : memory->base ? register_value(flow, memory->base)
                       : pt_flow_term(flow, PT_TERM_CONSTANT, 0);

    if (memory->index && memory->index != X86_REG_RIZ && memory->index != X86_REG_EIZ) {
        pt_term_id index =
            pt_flow_apply_number(flow, PT_TERM_SHIFT_LEFT, register_value(flow, memory->index),
                                 __builtin_ctz(memory->scale));

        address = pt_flow_apply(flow, PT_TERM_ADD, address, index);
    }
    return pt_flow_extend(flow, pt_flow_apply_number(flow, PT_TERM_ADD, address, memory->disp),
                          decoded->detail->x86.addr_size, false);
}

static bool has_prefix_among(const char *mnemonic, const char *const *prefixes)
{
    const char *space = strrchr(mnemonic, ' '); /* after "lock" and its like */

    while (*prefixes && !g_str_has_prefix(space ? space + 1 : mnemonic, *prefixes))
        prefixes++;
    return *prefixes;
}

#define IS_AMONG(execution, ...)                                                                   \
    has_prefix_among((execution)->decoded->mnemonic, (const char *const[]){__VA_ARGS__, NULL})

static bool writes_first_operand(const struct x86_execution *execution)
{
    unsigned id = execution->decoded->id;

    if (id == X86_INS_CMP || id == X86_INS_TEST || id == X86_INS_BT)
        return false;
    if (IS_AMONG(execution, "f"))
        return IS_AMONG(execution, "fst", "fist", "fnst", "fbst", "fnsave", "fxsave");
    return execution->count > 1 ||
           !IS_AMONG(execution, "push", "mul", "imul", "div", "idiv", "ldmx", "vldmx", "xrstor");
}

static bool is_string_instruction(const cs_x86 *x86)
{
    return (x86->opcode[0] >= 0xa4 && x86->opcode[0] <= 0xa7) ||
           (x86->opcode[0] >= 0xaa && x86->opcode[0] <= 0xaf);
}

/* A gather's index is a vector, and a bit test in memory reaches as far as its second operand says.
 */
static bool has_one_address(const struct x86_execution *execution, const x86_op_mem *memory)
{
    if (IS_AMONG(execution, "bt") && execution->operands[1].type == X86_OP_REG)
        return false;
    return memory->segment != X86_REG_GS &&
           !IS_AMONG(execution, "vgather", "vpgather", "vscatter", "vpscatter");
}

static void access_memory(struct x86_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    const cs_x86_op *operand = NULL;
    unsigned found = 0;

    for (unsigned i = 0; i < execution->count; i++) {
        if (execution->operands[i].type == X86_OP_MEM) {
            operand = &execution->operands[i];
            found++;
        }
    }
    if (!operand || IS_AMONG(execution, "lea", "nop", "prefetch", "clflush", "clwb"))
        return;
    if (found > 1 || !has_one_address(execution, &operand->mem)) {
        pt_flow_access_unknown(flow);
        execution->loaded = pt_flow_term(flow, PT_TERM_UNKNOWN, 0);
        return;
    }

    bool is_local = operand->mem.segment == X86_REG_FS;
    bool write = execution->decoded->id == X86_INS_XCHG ||
                 (operand == execution->operands && writes_first_operand(execution));
    pt_term_id address = offset_of(execution, &operand->mem);
    pt_term_id thread = is_local ? pt_flow_term(flow, PT_TERM_THREAD_POINTER, 0) : 0;
    if (is_local)
        address = pt_flow_apply(flow, PT_TERM_ADD, thread, address);
    execution->loaded = pt_flow_access(flow, address, operand->size ?: 1, write);
    /* The word at the thread pointer points to itself. */
    if (is_local && address == thread)
        execution->loaded = thread;
}

/* Only as many low bytes as the operand has can be relied on. */
static pt_term_id operand_value(const struct x86_execution *execution, unsigned index)
{
    const cs_x86_op *operand = &execution->operands[index];
    bool is_wide =
        execution->decoded->id == X86_INS_MOVABS || execution->decoded->id == X86_INS_MOV;

    if (operand->type == X86_OP_IMM)
        return pt_flow_term(execution->flow, PT_TERM_CONSTANT,
                            is_wide ? operand->imm : (int32_t)operand->imm);
    return operand->type == X86_OP_REG ? register_value(execution->flow, operand->reg)
                                       : execution->loaded;
}

static pt_term_id extended_value(const struct x86_execution *execution, unsigned index,
                                 bool is_signed)
{
    return pt_flow_extend(execution->flow, operand_value(execution, index),
                          execution->operands[index].size, is_signed);
}

static enum pt_operation operation_of(unsigned id)
{
    static const struct {
        unsigned id;
        enum pt_operation operation;
    } operations[] = {
        {X86_INS_ADD, PT_TERM_ADD},         {X86_INS_SUB, PT_TERM_SUBTRACT},
        {X86_INS_IMUL, PT_TERM_MULTIPLY},   {X86_INS_AND, PT_TERM_AND},
        {X86_INS_OR, PT_TERM_OR},           {X86_INS_XOR, PT_TERM_XOR},
        {X86_INS_SHL, PT_TERM_SHIFT_LEFT},  {X86_INS_SAL, PT_TERM_SHIFT_LEFT},
        {X86_INS_SHR, PT_TERM_SHIFT_RIGHT}, {X86_INS_SAR, PT_TERM_SHIFT_SIGNED},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (operations[i].id == id)
            return operations[i].operation;
    }
    return PT_TERM_UNKNOWN;
}

static pt_term_id compute(const struct x86_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    enum pt_operation operation = operation_of(execution->decoded->id);

    if (operation == PT_TERM_UNKNOWN || execution->count < 2)
        return pt_flow_term(flow, PT_TERM_UNKNOWN, 0);

    unsigned first = execution->count - 2;
    pt_term_id right = operand_value(execution, first + 1);
    if (operation < PT_TERM_SHIFT_LEFT)
        return pt_flow_apply(flow, operation, operand_value(execution, first), right);
    if (execution->operands[1].type != X86_OP_IMM)
        right = pt_flow_apply_number(flow, PT_TERM_AND, right, 8 * execution->operands->size - 1);
    return pt_flow_apply(flow, operation,
                         extended_value(execution, first, operation == PT_TERM_SHIFT_SIGNED),
                         right);
}

/* Of an instruction whose first operand is a register of 4 or 8 bytes, which it writes. */
static pt_term_id result_of(const struct x86_execution *execution)
{
    switch (execution->decoded->id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
        return operand_value(execution, 1);
    case X86_INS_MOVZX:
        return extended_value(execution, 1, false);
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
        return extended_value(execution, 1, true);
    case X86_INS_LEA:
        return offset_of(execution, &execution->operands[1].mem);
    case X86_INS_INC:
        return pt_flow_apply_number(execution->flow, PT_TERM_ADD, operand_value(execution, 0), 1);
    case X86_INS_DEC:
        return pt_flow_apply_number(execution->flow, PT_TERM_SUBTRACT, operand_value(execution, 0),
                                    1);
    default:
        return compute(execution);
    }
}

static uint32_t bit_of(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? UINT32_C(1) << pt_x86_register_of(operand->reg) : 0;
}

static uint32_t written_registers(const struct x86_execution *execution)
{
    uint32_t written = 0;

    if (execution->count && writes_first_operand(execution))
        written |= bit_of(execution->operands);
    if (execution->count > 1 && IS_AMONG(execution, "xchg", "xadd", "mulx"))
        written |= bit_of(execution->operands + 1);
    if (IS_AMONG(execution, "cmpxchg"))
        written |= BIT(AX) | (execution->count == 1 ? BIT(DX) : 0);
    if (is_string_instruction(&execution->decoded->detail->x86))
        written |= BIT(SI) | BIT(DI) | BIT(CX) | BIT(AX);
    if (IS_AMONG(execution, "sys", "int"))
        written |= BIT(AX) | BIT(CX) | UINT32_C(1) << (PT_X86_R8 + 3);
    return written;
}

/* False unless it is a push or a pop of a whole register. */
static bool use_stack(const struct x86_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    pt_term_id *registers = flow->state.registers, sp = registers[PT_X86_SP];
    const cs_x86_op *operand = execution->operands;
    bool pushes = execution->decoded->id == X86_INS_PUSH;

    if ((!pushes && execution->decoded->id != X86_INS_POP) || operand->type != X86_OP_REG ||
        operand->size != WORD)
        return false;
    registers[PT_X86_SP] = pt_flow_apply_number(flow, PT_TERM_ADD, sp, pushes ? -WORD : WORD);
    if (pushes)
        pt_flow_access(flow, registers[PT_X86_SP], WORD, true);
    else
        registers[pt_x86_register_of(operand->reg)] = pt_flow_access(flow, sp, WORD, false);
    return true;
}

/* False unless it is one of the two that index arithmetic has with implied operands. */
static bool use_accumulator(const struct x86_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    pt_term_id *registers = flow->state.registers, ax = registers[PT_X86_AX];

    if (execution->decoded->id == X86_INS_CDQE) {
        registers[PT_X86_AX] = pt_flow_extend(flow, ax, 4, true);
        return true;
    }
    if (execution->decoded->id != X86_INS_MUL || execution->operands->size != WORD)
        return false;

    pt_term_id factor = operand_value(execution, 0);
    registers[PT_X86_AX] = pt_flow_apply(flow, PT_TERM_MULTIPLY, ax, factor);
    registers[PT_X86_DX] = pt_flow_apply(flow, PT_TERM_MULTIPLY_HIGH, ax, factor);
    return true;
}

static void use_flags(const struct x86_execution *execution)
{
    static const unsigned branches[][2] = {
        [PT_IF_EQUAL] = {X86_INS_JE, X86_INS_JNE}, [PT_IF_NEGATIVE] = {X86_INS_JS, X86_INS_JNS},
        [PT_IF_BELOW] = {X86_INS_JB, X86_INS_JAE}, [PT_IF_NOT_ABOVE] = {X86_INS_JBE, X86_INS_JA},
        [PT_IF_LESS] = {X86_INS_JL, X86_INS_JGE},  [PT_IF_NOT_GREATER] = {X86_INS_JLE, X86_INS_JG},
    };
    struct pt_dataflow *flow = execution->flow;
    unsigned id = execution->decoded->id;
    bool masks = id == X86_INS_TEST || id == X86_INS_AND;

    for (unsigned condition = PT_IF_EQUAL; condition < G_N_ELEMENTS(branches); condition++) {
        if (id == branches[condition][0] || id == branches[condition][1])
            pt_flow_branch(flow, flow->flags, condition, id == branches[condition][1]);
    }
    if (execution->count == 2 && (masks || id == X86_INS_CMP || id == X86_INS_SUB)) {
        pt_term_id left = operand_value(execution, 0), right = operand_value(execution, 1);

        flow->flags = (struct pt_comparison){
            masks ? pt_flow_apply(flow, PT_TERM_AND, left, right) : left,
            masks ? pt_flow_term(flow, PT_TERM_CONSTANT, 0) : right, execution->operands->size};
    } else if (!IS_AMONG(execution, "j", "mov", "lea", "nop")) {
        flow->flags.size = 0;
    }
}

static void execute(struct pt_dataflow *flow, const uint8_t *code, size_t size, uint64_t elf_addr)
{
    uint32_t clobbers;
    const cs_insn *decoded = pt_x86_decode_operands(code, size, elf_addr, &clobbers);

    if (!decoded) {
        pt_flow_access_unknown(flow);
        pt_flow_clobber(flow, UINT32_MAX);
        flow->flags.size = 0;
        return;
    }

    const cs_x86 *x86 = &decoded->detail->x86;
    struct x86_execution execution = {flow, decoded, x86->operands, .count = x86->op_count};
    access_memory(&execution);
    use_flags(&execution);
    flow->operand.repeats = is_string_instruction(x86) && x86->prefix[0];
    if (IS_AMONG(&execution, "sys", "int", "push"))
        flow->state.first_fresh_load = flow->terms->len;
    if (decoded->id == X86_INS_NOP || use_stack(&execution) || use_accumulator(&execution))
        return;

    const cs_x86_op *target = x86->operands;
    uint32_t written = written_registers(&execution);
    bool has_result = execution.count && written & bit_of(target) && target->size >= 4;
    pt_term_id result =
        has_result ? pt_flow_extend(flow, result_of(&execution), target->size, false) : 0;

    /* Capstone has a test write its operand. */
    pt_flow_clobber(flow, decoded->id == X86_INS_TEST ? 0 : clobbers | written);
    if (has_result)
        flow->state.registers[pt_x86_register_of(target->reg)] = result;
}

const struct pt_instruction_set pt_instructions_x86_64 = {step, execute,
                                                          BIT(BX) | BIT(BP) | BIT(SP) | R12_TO_R15};
