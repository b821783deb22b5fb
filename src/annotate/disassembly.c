#include "src/annotate/disassembly.h"

#include <capstone.h>
#include <elf.h>
#include <inttypes.h>

#include "src/process/x86_decoder.h"

#define AARCH64_INSTRUCTION_SIZE 4

struct disassembler {
    struct pt_resolver *resolver;
    struct pt_module *module;
    struct pt_address_range range;
    bool x86;
    csh handle;
    cs_insn *decoded;
};

static bool start(struct disassembler *disassembler, unsigned machine)
{
    disassembler->x86 = machine == EM_X86_64;
    if (!disassembler->x86 && machine != EM_AARCH64)
        return false;
    if (cs_open(disassembler->x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
                disassembler->x86 ? CS_MODE_64 : CS_MODE_LITTLE_ENDIAN,
                &disassembler->handle) != CS_ERR_OK)
        return false;
    cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
    disassembler->decoded = cs_malloc(disassembler->handle);
    return true;
}

static uint64_t branch_target(const struct disassembler *disassembler)
{
    const cs_insn *decoded = disassembler->decoded;
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_arm64 *arm = &decoded->detail->arm64;

    if (!cs_insn_group(disassembler->handle, decoded, CS_GRP_JUMP) &&
        !cs_insn_group(disassembler->handle, decoded, CS_GRP_CALL) &&
        !cs_insn_group(disassembler->handle, decoded, CS_GRP_BRANCH_RELATIVE))
        return 0;
    if (disassembler->x86)
        return x86->op_count && x86->operands[0].type == X86_OP_IMM ? x86->operands[0].imm : 0;
    if (!arm->op_count || arm->operands[arm->op_count - 1].type != ARM64_OP_IMM)
        return 0;
    return arm->operands[arm->op_count - 1].imm;
}

static void name_target(const struct disassembler *disassembler, uint64_t target, GString *text)
{
    uint32_t count;

    if (target >= disassembler->range.start && target < disassembler->range.end &&
        target != disassembler->range.start)
        return;

    const struct pt_source_frame *frames =
        pt_resolver_frames(disassembler->resolver, disassembler->module, target, &count);
    if (!frames->unnamed)
        g_string_append_printf(text, " <%s>", frames->name);
}

static void name_variables(const struct disassembler *disassembler, GString *text)
{
    const cs_insn *decoded = disassembler->decoded;
    const cs_x86 *x86 = &decoded->detail->x86;

    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (operand->type != X86_OP_MEM || operand->mem.base != X86_REG_RIP)
            continue;

        uint64_t address = decoded->address + decoded->size + operand->mem.disp;
        uint64_t first_byte;
        g_autofree char *name = pt_module_variable_at(disassembler->module, address, &first_byte);
        if (name && address == first_byte)
            g_string_append_printf(text, " <%s>", name);
        else if (name)
            g_string_append_printf(text, " <%s+%" PRIu64 ">", name, address - first_byte);
    }
}

static void describe(const struct disassembler *disassembler, struct pt_instruction *instruction)
{
    const cs_insn *decoded = disassembler->decoded;
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%-6s %s", decoded->mnemonic, decoded->op_str);
    instruction->size = decoded->size;
    instruction->target = branch_target(disassembler);
    if (disassembler->module && instruction->target)
        name_target(disassembler, instruction->target, text);
    else if (disassembler->module && disassembler->x86)
        name_variables(disassembler, text);
    instruction->text = g_strchomp(g_string_free(text, false));
}

static void describe_unknown(const uint8_t *code, size_t size, struct pt_instruction *instruction)
{
    GString *text = g_string_new("(unknown)");

    for (size_t index = 0; index < size; index++)
        g_string_append_printf(text, " %02x", code[index]);
    instruction->size = size;
    instruction->text = g_string_free(text, false);
}

static bool decode(const struct disassembler *disassembler, const uint8_t *code, size_t left,
                   struct pt_instruction *instruction)
{
    size_t size = disassembler->x86 ? pt_x86_vector_length(code, left) : AARCH64_INSTRUCTION_SIZE;
    uint64_t address = instruction->address;
    const uint8_t *next = code;

    if (size > left)
        return false;
    if (cs_disasm_iter(disassembler->handle, &next, &left, &address, disassembler->decoded) &&
        (!size || size == disassembler->decoded->size))
        describe(disassembler, instruction);
    else if (size)
        describe_unknown(code, size, instruction);
    return instruction->size;
}

static void clear_instruction(void *data)
{
    struct pt_instruction *instruction = data;

    g_free(instruction->text);
    g_free(instruction->frames);
}

/* @code may be NULL. */
static GArray *decode_all(struct disassembler *disassembler, unsigned machine, const uint8_t *code)
{
    GArray *instructions = g_array_new(false, false, sizeof(struct pt_instruction));
    size_t size = disassembler->range.end - disassembler->range.start;

    g_array_set_clear_func(instructions, clear_instruction);
    if (!code || !start(disassembler, machine))
        return instructions;

    for (size_t offset = 0; offset < size;) {
        struct pt_instruction instruction = {.address = disassembler->range.start + offset};

        if (!decode(disassembler, code + offset, size - offset, &instruction))
            break;
        g_array_append_val(instructions, instruction);
        offset += instruction.size;
    }
    cs_free(disassembler->decoded, 1);
    cs_close(&disassembler->handle);
    return instructions;
}

GArray *pt_disassemble(struct pt_resolver *resolver, struct pt_module *module,
                       struct pt_address_range range)
{
    struct disassembler disassembler = {.resolver = resolver, .module = module, .range = range};
    size_t size = range.end - range.start;
    g_autofree uint8_t *code = g_malloc(size);
    GArray *instructions =
        decode_all(&disassembler, pt_module_machine(module),
                   pt_module_read(module, range.start, code, size) ? code : NULL);

    for (guint index = 0; index < instructions->len; index++) {
        struct pt_instruction *instruction =
            &g_array_index(instructions, struct pt_instruction, index);
        const struct pt_source_frame *frames =
            pt_resolver_frames(resolver, module, instruction->address, &instruction->frame_count);

        instruction->frames = g_memdup2(frames, instruction->frame_count * sizeof(*frames));
    }
    return instructions;
}

GArray *pt_disassemble_bytes(unsigned machine, const uint8_t *code, struct pt_address_range range)
{
    return decode_all(&(struct disassembler){.range = range}, machine, code);
}
