#include "agents/ruby/machine_code.h"

#include <capstone.h>
#include <elf.h>

#include "src/process/x86_decoder.h"

#define LONGEST_FUNCTION 96 /* of those that are decoded */
#define MOST_LOADS 4
#define MOST_SEGMENTS 32
#define MOST_FUNCTIONS (1 << 20)
#define LARGEST_TEXT (64 << 20)

/* A function that only follows a chain of pointers, and returns one bit of what it ends at. */
struct load_chain {
    uint64_t base; /* what the next load's displacement is added to; 0 after a load */
    uint64_t loads[MOST_LOADS + 1]; /* an address, and then offsets */
    uint32_t count;
    uint32_t bit;
};

static void add_load(struct load_chain *chain, int64_t displacement)
{
    if (chain->count <= MOST_LOADS)
        chain->loads[chain->count++] = chain->base + displacement;
    chain->base = 0;
}

#ifdef __x86_64__
#define ARCHITECTURE CS_ARCH_X86, CS_MODE_64

/* False at the end of the chain. */
static bool follow(const cs_insn *instruction, struct load_chain *chain)
{
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    unsigned id = instruction->id;

    if (instruction->detail->x86.op_count == 2 && source->type == X86_OP_MEM) {
        if (source->mem.base == X86_REG_RIP)
            chain->base = instruction->address + instruction->size;
        if (id == X86_INS_LEA)
            chain->base += source->mem.disp;
        else
            add_load(chain, source->mem.disp);
    } else if (id == X86_INS_SHR && source->type == X86_OP_IMM) {
        chain->bit = source->imm;
    }
    return id != X86_INS_RET && id != X86_INS_JMP && id != X86_INS_CALL;
}

#define CALL_STEP 1
#define CALL_SIZE 5

static uint64_t callee_at(const uint8_t *code, uint64_t address)
{
    int32_t distance;

    memcpy(&distance, code + 1, sizeof(distance));
    return code[0] == 0xe8 ? address + CALL_SIZE + distance : 0;
}

#define LONGEST_CALL PT_X86_LONGEST_CALL

static bool ends_with_call(const uint8_t *code)
{
    return pt_x86_ends_with_call(code + LONGEST_CALL, LONGEST_CALL);
}
#else
#define ARCHITECTURE CS_ARCH_ARM64, CS_MODE_ARM

static bool follow(const cs_insn *instruction, struct load_chain *chain)
{
    const cs_arm64_op *operands = instruction->detail->arm64.operands;
    unsigned id = instruction->id;
    bool has_number = instruction->detail->arm64.op_count > 2 && operands[2].type == ARM64_OP_IMM;

    if (id == ARM64_INS_ADRP || id == ARM64_INS_ADR)
        chain->base = operands[1].imm;
    else if (id == ARM64_INS_ADD && has_number)
        chain->base += operands[2].imm;
    else if ((id == ARM64_INS_UBFX || id == ARM64_INS_LSR) && has_number)
        chain->bit = operands[2].imm;
    else if (id == ARM64_INS_LDR || id == ARM64_INS_LDRH || id == ARM64_INS_LDRB)
        add_load(chain, operands[1].mem.disp);
    return id != ARM64_INS_RET && id != ARM64_INS_BL && id != ARM64_INS_BLR && id != ARM64_INS_BR;
}

#define BL 0x25 /* its top six bits */
#define BLR 0xd63f0000
#define CALL_STEP 4
#define CALL_SIZE 4

static uint64_t callee_at(const uint8_t *code, uint64_t address)
{
    uint32_t word;

    memcpy(&word, code, sizeof(word));
    return word >> 26 == BL ? address + (int32_t)(word << 6) / 16 : 0;
}

#define LONGEST_CALL 4

static bool ends_with_call(const uint8_t *code)
{
    uint32_t word;

    memcpy(&word, code, sizeof(word));
    return word >> 26 == BL || (word & 0xfffffc1f) == BLR;
}
#endif

static bool read_file(const struct pt_vm *vm, uint64_t address, void *bytes, size_t size)
{
    return vm->host->read_module(vm->host, &vm->module, address, bytes, size);
}

bool pt_ruby_follows_call(const struct pt_vm *vm, uint64_t address)
{
    uint8_t code[LONGEST_CALL];

    return read_file(vm, address - sizeof(code), code, sizeof(code)) && ends_with_call(code);
}

/* False unless the function gets to its return. */
static bool decode_chain(const struct pt_vm *vm, const struct pt_function_range *function,
                         struct load_chain *chain)
{
    uint8_t code[LONGEST_FUNCTION];
    const uint8_t *next = code;
    size_t size = MIN(function->size, sizeof(code));
    uint64_t address = function->start;
    bool returns = false;
    csh decoder;

    if (!read_file(vm, address, code, size) || cs_open(ARCHITECTURE, &decoder))
        return false;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);

    cs_insn *instruction = cs_malloc(decoder);
    for (bool goes_on = true;
         goes_on && cs_disasm_iter(decoder, &next, &size, &address, instruction);) {
        goes_on = follow(instruction, chain);
        returns = g_str_equal(instruction->mnemonic, "ret");
    }
    cs_free(instruction, 1);
    cs_close(&decoder);
    return returns;
}

struct pt_ruby_globals pt_ruby_find_globals(const struct pt_vm *vm)
{
    struct pt_function_range function;
    struct load_chain chain = {0};

    if (!pt_vm_find_function(vm, "rb_during_gc", &function) ||
        !decode_chain(vm, &function, &chain) || chain.count < 3 || chain.count > MOST_LOADS ||
        !chain.bit || chain.bit >= 64)
        return (struct pt_ruby_globals){0};

    /* An exported variable is reached through the global offset table. */
    const uint64_t *last = &chain.loads[chain.count - 3];
    uint64_t base = chain.count > 3 ? pt_memory_pointer(&vm->memory, chain.loads[0]) : 0;
    return (struct pt_ruby_globals){base + last[0], last[1], last[2] + chain.bit / 8,
                                    1U << chain.bit % 8};
}

/* The table in .eh_frame_hdr, which has the start of every function in order. */
struct function_table {
    uint64_t base;
    uint32_t count;
    struct table_row {
        int32_t start;
        int32_t rules;
    } * rows;
};

static bool read_function_table(const struct pt_vm *vm, struct function_table *table)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    uint64_t bias = vm->module.bias;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    struct {
        uint8_t encodings[4];
        int32_t rules;
        uint32_t count;
    } head;

    if (!read_file(vm, bias, &header, sizeof(header)))
        return false;
    for (size_t i = 0; i < MIN(header.e_phnum, MOST_SEGMENTS); i++) {
        if (read_file(vm, bias + header.e_phoff + i * sizeof(segment), &segment, sizeof(segment)) &&
            segment.p_type == PT_GNU_EH_FRAME)
            table->base = bias + segment.p_vaddr;
    }
    if (!table->base || !read_file(vm, table->base, &head, sizeof(head)) ||
        memcmp(head.encodings, usual_encodings, sizeof(usual_encodings)) != 0 ||
        head.count > MOST_FUNCTIONS)
        return false;
    table->count = head.count;
    table->rows = g_new(struct table_row, head.count);
    return read_file(vm, table->base + sizeof(head), table->rows,
                     head.count * sizeof(*table->rows));
}

static struct pt_function_range function_at(const struct function_table *table, uint64_t address)
{
    for (uint32_t i = 1; i < table->count; i++) {
        uint64_t start = table->base + table->rows[i - 1].start;
        uint64_t end = table->base + table->rows[i].start;

        if (address >= start && address < end)
            return (struct pt_function_range){start, end - start};
    }
    return (struct pt_function_range){0};
}

/* Size 0 unless one function calls @callee more often than any other. */
static struct pt_function_range chief_caller(const struct pt_vm *vm,
                                             const struct function_table *table, uint64_t callee)
{
    uint64_t start = MAX(vm->module.start, table->base + table->rows[0].start);
    uint64_t size = table->base + table->rows[table->count - 1].start - start;
    g_autofree uint8_t *text = size < LARGEST_TEXT ? g_malloc(size) : NULL;
    struct pt_function_range caller = {0}, chief = {0};
    uint32_t calls = 0, most = 0;

    if (!text || !read_file(vm, start, text, size))
        return chief;
    for (uint64_t at = 0; at + CALL_SIZE <= size; at += CALL_STEP) {
        if (callee_at(text + at, start + at) != callee)
            continue;
        if (start + at - caller.start >= caller.size) {
            caller = function_at(table, start + at);
            calls = 0;
        }
        if (++calls >= most)
            chief = calls > most ? caller : (struct pt_function_range){0};
        most = MAX(most, calls);
    }
    return chief;
}

/* It calls the loop to begin with, and again after an exception. The loop's other callers only ask
 * for its table of instructions, once each. */
bool pt_ruby_find_entry(const struct pt_vm *vm, uint64_t instruction,
                        struct pt_function_range *entry)
{
    struct function_table table = {0};
    uint64_t loop = read_function_table(vm, &table) ? function_at(&table, instruction).start : 0;

    if (loop)
        *entry = chief_caller(vm, &table, loop);
    g_free(table.rows);
    return entry->size;
}
