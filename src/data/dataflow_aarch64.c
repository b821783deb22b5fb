/* Reads the bits themselves, since Capstone 4 knows none of the atomics of Armv8.1. */
#include <string.h>

#include "src/data/dataflow.h"
#include "src/unwind/aarch64.h"

#define INSTRUCTION_SIZE 4
#define SP_OR_ZERO 31
#define ZEROED_BLOCK 64
#define KEPT_BY_CALLS 0xbff80000 /* x19 to x29, and sp */

struct arm_execution {
    struct pt_dataflow *flow;
    uint32_t word;
    uint64_t elf_addr;
};

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((UINT32_C(1) << count) - 1);
}

static uint64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    uint64_t sign = UINT64_C(1) << (count - 1);

    return (bits(word, lowest, count) ^ sign) - sign;
}

static struct pt_control_step step(const uint8_t *code, size_t size, uint64_t elf_addr)
{
    struct pt_control_step result = {INSTRUCTION_SIZE, .control = PT_CONTROL_BRANCH};
    uint32_t word;

    if (size < INSTRUCTION_SIZE)
        return (struct pt_control_step){0};
    memcpy(&word, code, sizeof(word));
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        result.target = elf_addr + 4 * signed_bits(word, 5, 19);
    else if ((word & 0x7e000000) == 0x36000000) /* tbz */
        result.target = elf_addr + 4 * signed_bits(word, 5, 14);
    else if (pt_aarch64_is_call(word) || (word & 0xff000000) == 0xd4000000) /* svc */
        result.control = PT_CONTROL_CALL;
    else if ((word & 0xfc000000) == 0x14000000 ||
             (word & 0xfe000000) == 0xd6000000) /* b; br, ret */
        result.control = PT_CONTROL_LEAVES;
    else
        result.control = PT_CONTROL_NEXT;
    if ((word & 0xfc000000) == 0x14000000) /* b */
        result.target = elf_addr + 4 * signed_bits(word, 0, 26);
    return result;
}

static pt_term_id constant(const struct arm_execution *execution, uint64_t number)
{
    return pt_flow_term(execution->flow, PT_TERM_CONSTANT, number);
}

/* The register whose number starts at bit @lowest. With @may_be_sp, 31 is not zero. */
static pt_term_id source(const struct arm_execution *execution, unsigned lowest, bool may_be_sp)
{
    unsigned number = bits(execution->word, lowest, 5);

    return number == SP_OR_ZERO && !may_be_sp ? constant(execution, 0)
                                              : execution->flow->state.registers[number];
}

static void put(const struct arm_execution *execution, unsigned lowest, bool may_be_sp,
                pt_term_id value)
{
    unsigned number = bits(execution->word, lowest, 5);

    if (number != SP_OR_ZERO || may_be_sp)
        execution->flow->state.registers[number] = value;
}

static void clobber(const struct arm_execution *execution, unsigned lowest)
{
    put(execution, lowest, false, pt_flow_term(execution->flow, PT_TERM_UNKNOWN, 0));
}

/* The second register, widened and shifted as in an address or an extended add. */
static pt_term_id extended_source(const struct arm_execution *execution, unsigned shift)
{
    unsigned option = bits(execution->word, 13, 3);

    return pt_flow_apply_number(execution->flow, PT_TERM_SHIFT_LEFT,
                                pt_flow_extend(execution->flow, source(execution, 16, false),
                                               1U << (option & 3), option & 4),
                                shift);
}

/* Moves the base by @distance where @mode, as loads have it, is 1 (afterwards) or 3 (before). */
static pt_term_id index_base(const struct arm_execution *execution, uint64_t distance,
                             unsigned mode)
{
    pt_term_id base = source(execution, 5, true);
    pt_term_id moved = pt_flow_apply_number(execution->flow, PT_TERM_ADD, base, distance);

    if (mode & 1)
        put(execution, 5, true, moved);
    return mode == 1 ? base : moved;
}

static bool is_vector(const struct arm_execution *execution)
{
    return bits(execution->word, 26, 1);
}

/* An exclusive load counts as a write, since it is there for the store that follows. */
static void access_exclusively(const struct arm_execution *execution)
{
    uint32_t word = execution->word;
    bool ordered = bits(word, 23, 1), loads = bits(word, 22, 1), second = bits(word, 21, 1);
    bool swaps = second && (ordered || !bits(word, 31, 1)), is_pair = second && !ordered;

    pt_flow_access(execution->flow, source(execution, 5, true),
                   is_pair ? 8U << bits(word, 30, 1) : 1U << bits(word, 30, 2),
                   swaps || !ordered || !loads);
    if (swaps || (!loads && !ordered))
        clobber(execution, 16);
    else if (loads)
        clobber(execution, 0);
    if (is_pair && swaps)
        pt_flow_clobber(execution->flow, UINT32_C(2) << bits(word, 16, 5) & INT32_MAX);
    else if (is_pair && loads)
        clobber(execution, 10);
}

static void access_pair(const struct arm_execution *execution)
{
    uint32_t word = execution->word;
    unsigned size = 4U << (is_vector(execution) ? bits(word, 30, 2) : bits(word, 31, 1));
    bool loads = bits(word, 22, 1);

    pt_flow_access(execution->flow,
                   index_base(execution, size * signed_bits(word, 15, 7), bits(word, 23, 2)),
                   2 * size, !loads);
    if (loads && !is_vector(execution)) {
        clobber(execution, 0);
        clobber(execution, 10);
    }
}

static void access_atomically(const struct arm_execution *execution)
{
    bool only_loads = bits(execution->word, 12, 4) == 0xc; /* ldapr */

    pt_flow_access(execution->flow, source(execution, 5, true), 1U << bits(execution->word, 30, 2),
                   !only_loads);
    clobber(execution, 0);
}

static pt_term_id address_of_single(const struct arm_execution *execution, unsigned scale)
{
    uint32_t word = execution->word;

    if ((word & 0x3b000000) == 0x39000000)
        return index_base(execution, (uint64_t)bits(word, 10, 12) << scale, 0);
    if (!bits(word, 21, 1))
        return index_base(execution, signed_bits(word, 12, 9), bits(word, 10, 2));
    return pt_flow_apply(execution->flow, PT_TERM_ADD, source(execution, 5, true),
                         extended_source(execution, bits(word, 12, 1) * scale));
}

static void access_single(const struct arm_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    unsigned kind = bits(execution->word, 22, 2), scale = bits(execution->word, 30, 2);

    if (is_vector(execution)) {
        scale = kind & 2 ? 4 : scale;
        pt_flow_access(flow, address_of_single(execution, scale), 1U << scale, !(kind & 1));
        return;
    }
    if (scale == 3 && kind == 2) /* a prefetch */
        return;

    pt_term_id value =
        pt_flow_access(flow, address_of_single(execution, scale), 1U << scale, !kind);
    if (kind)
        put(execution, 0, false,
            pt_flow_extend(flow, kind & 2 ? pt_flow_extend(flow, value, 1U << scale, true) : value,
                           kind == 3 ? 4 : 8, false));
}

static void access_literal(const struct arm_execution *execution)
{
    unsigned kind = bits(execution->word, 30, 2);
    uint64_t address = execution->elf_addr + 4 * signed_bits(execution->word, 5, 19);

    if (kind == 3)
        return;
    pt_flow_access(execution->flow, pt_flow_term(execution->flow, PT_TERM_MODULE_ADDRESS, address),
                   4U << (is_vector(execution) ? kind : kind & 1), false);
    if (!is_vector(execution))
        clobber(execution, 0);
}

static unsigned size_of_structures(uint32_t word)
{
    static const uint8_t registers[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    unsigned scale = bits(word, 14, 2);

    if (!bits(word, 24, 1))
        return registers[bits(word, 12, 4)] * (8U << bits(word, 30, 1));
    scale = scale == 3 ? bits(word, 10, 2) : scale == 2 ? 2 + bits(word, 10, 1) : scale;
    return (2 * bits(word, 13, 1) + bits(word, 21, 1) + 1) << scale;
}

static void access_structures(const struct arm_execution *execution)
{
    uint32_t word = execution->word;
    pt_term_id base = source(execution, 5, true);

    pt_flow_access(execution->flow, base, size_of_structures(word), !bits(word, 22, 1));
    if (bits(word, 23, 1))
        put(execution, 5, true,
            pt_flow_apply(execution->flow, PT_TERM_ADD, base,
                          bits(word, 16, 5) == SP_OR_ZERO
                              ? constant(execution, size_of_structures(word))
                              : source(execution, 16, false)));
}

static void access_unknown(const struct arm_execution *execution)
{
    pt_flow_access_unknown(execution->flow);
    pt_flow_clobber(execution->flow, UINT32_MAX);
    execution->flow->flags.size = 0;
}

static void zero_block(const struct arm_execution *execution)
{
    pt_flow_access(execution->flow,
                   pt_flow_apply_number(execution->flow, PT_TERM_AND, source(execution, 0, false),
                                        -(uint64_t)ZEROED_BLOCK),
                   ZEROED_BLOCK, true);
}

static unsigned width_of(const struct arm_execution *execution)
{
    return 4U << bits(execution->word, 31, 1);
}

static void put_result(const struct arm_execution *execution, bool may_be_sp, pt_term_id value)
{
    put(execution, 0, may_be_sp,
        pt_flow_extend(execution->flow, value, width_of(execution), false));
}

static void read_thread_pointer(const struct arm_execution *execution)
{
    put(execution, 0, false, pt_flow_term(execution->flow, PT_TERM_THREAD_POINTER, 0));
}

static void form_address(const struct arm_execution *execution)
{
    uint64_t distance = 4 * signed_bits(execution->word, 5, 19) + bits(execution->word, 29, 2);
    unsigned shift = 12 * bits(execution->word, 31, 1);

    put(execution, 0, false,
        pt_flow_term(execution->flow, PT_TERM_MODULE_ADDRESS,
                     ((execution->elf_addr >> shift) + distance) << shift));
}

static pt_term_id shifted_source(const struct arm_execution *execution)
{
    enum pt_operation shift = PT_TERM_SHIFT_LEFT + bits(execution->word, 22, 2);
    pt_term_id value = source(execution, 16, false);

    if (shift > PT_TERM_SHIFT_SIGNED) /* a rotation */
        return pt_flow_term(execution->flow, PT_TERM_UNKNOWN, 0);
    if (shift != PT_TERM_SHIFT_LEFT)
        value = pt_flow_extend(execution->flow, value, width_of(execution),
                               shift == PT_TERM_SHIFT_SIGNED);
    return pt_flow_apply_number(execution->flow, shift, value, bits(execution->word, 10, 6));
}

static void add(const struct arm_execution *execution)
{
    uint32_t word = execution->word;
    bool is_immediate = bits(word, 28, 1), may_be_sp = is_immediate || bits(word, 21, 1);
    pt_term_id right = is_immediate
                           ? constant(execution, bits(word, 10, 12) << 12 * bits(word, 22, 1))
                       : may_be_sp ? extended_source(execution, bits(word, 10, 3))
                                   : shifted_source(execution);
    pt_term_id left = source(execution, 5, may_be_sp);
    bool subtracts = bits(word, 30, 1), sets_flags = bits(word, 29, 1);

    if (sets_flags)
        execution->flow->flags =
            (struct pt_comparison){left, right, subtracts ? width_of(execution) : 0};
    put_result(
        execution, may_be_sp && !sets_flags,
        pt_flow_apply(execution->flow, subtracts ? PT_TERM_SUBTRACT : PT_TERM_ADD, left, right));
}

/* A run of ones, rotated within an element that is repeated. */
static uint64_t bit_pattern(uint32_t word)
{
    unsigned size = 1U << (g_bit_storage(bits(word, 22, 1) << 6 | (~bits(word, 10, 6) & 63)) - 1);
    unsigned ones = (bits(word, 10, 6) & (size - 1)) + 1, rotation = bits(word, 16, 6) & (size - 1);
    uint64_t pattern = UINT64_MAX >> (64 - ones);

    for (; size < 64; size *= 2)
        pattern |= pattern << size;
    return pattern >> rotation | pattern << (-rotation & 63);
}

static void combine_bits(const struct arm_execution *execution)
{
    static const enum pt_operation operations[] = {PT_TERM_AND, PT_TERM_OR, PT_TERM_XOR,
                                                   PT_TERM_AND};
    uint32_t word = execution->word;
    bool is_immediate = bits(word, 28, 1);
    pt_term_id right =
        is_immediate ? constant(execution, bit_pattern(word)) : shifted_source(execution);

    if (!is_immediate && bits(word, 21, 1))
        right = pt_flow_apply_number(execution->flow, PT_TERM_XOR, right, UINT64_MAX);

    bool sets_flags = bits(word, 29, 2) == 3;
    pt_term_id result = pt_flow_apply(execution->flow, operations[bits(word, 29, 2)],
                                      source(execution, 5, false), right);
    /* Its carry is not a comparison's, but is always clear, so nothing branches on it. */
    if (sets_flags)
        execution->flow->flags =
            (struct pt_comparison){result, constant(execution, 0), width_of(execution)};
    put_result(execution, is_immediate && !sets_flags, result);
}

static void move_wide(const struct arm_execution *execution)
{
    unsigned kind = bits(execution->word, 29, 2), shift = 16 * bits(execution->word, 21, 2);
    uint64_t number = (uint64_t)bits(execution->word, 5, 16) << shift;
    pt_term_id kept =
        kind == 3 ? pt_flow_apply_number(execution->flow, PT_TERM_AND, source(execution, 0, false),
                                         ~(UINT64_C(0xffff) << shift))
                  : constant(execution, 0);

    put_result(execution, false,
               pt_flow_apply_number(execution->flow, PT_TERM_OR, kept, kind ? number : ~number));
}

/* Shifts and extensions are forms of this. */
static void move_bit_field(const struct arm_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    unsigned top = bits(execution->word, 10, 6), rotation = bits(execution->word, 16, 6);
    pt_term_id field =
        pt_flow_apply_number(flow, PT_TERM_SHIFT_LEFT, source(execution, 5, false), 63 - top);

    field = pt_flow_apply_number(
        flow, bits(execution->word, 30, 1) ? PT_TERM_SHIFT_RIGHT : PT_TERM_SHIFT_SIGNED, field,
        63 - top + (top >= rotation ? rotation : 0));
    put_result(execution, false,
               pt_flow_apply_number(flow, PT_TERM_SHIFT_LEFT, field,
                                    top >= rotation ? 0 : 8 * width_of(execution) - rotation));
}

static void multiply_and_add(const struct arm_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    unsigned size = bits(execution->word, 21, 1) ? 4 : 8;
    bool is_signed = !bits(execution->word, 23, 1);
    pt_term_id product = pt_flow_apply(
        flow, PT_TERM_MULTIPLY, pt_flow_extend(flow, source(execution, 5, false), size, is_signed),
        pt_flow_extend(flow, source(execution, 16, false), size, is_signed));

    put_result(execution, false,
               pt_flow_apply(flow, bits(execution->word, 15, 1) ? PT_TERM_SUBTRACT : PT_TERM_ADD,
                             source(execution, 10, false), product));
}

static void divide(const struct arm_execution *execution)
{
    struct pt_dataflow *flow = execution->flow;
    unsigned width = width_of(execution);

    put_result(execution, false,
               pt_flow_apply(flow,
                             bits(execution->word, 24, 1) ? PT_TERM_MULTIPLY_HIGH : PT_TERM_DIVIDE,
                             pt_flow_extend(flow, source(execution, 5, false), width, false),
                             pt_flow_extend(flow, source(execution, 16, false), width, false)));
}

/* cbz, or tbz, which tests one bit. */
static void branch_on_zero(const struct arm_execution *execution)
{
    uint32_t word = execution->word;
    uint64_t mask = bits(word, 25, 1) ? UINT64_C(1) << (bits(word, 31, 1) << 5 | bits(word, 19, 5))
                                      : UINT64_MAX;
    pt_term_id value =
        pt_flow_apply_number(execution->flow, PT_TERM_AND, source(execution, 0, false), mask);

    pt_flow_branch(execution->flow,
                   (struct pt_comparison){value, constant(execution, 0), width_of(execution)},
                   PT_IF_EQUAL, bits(word, 24, 1));
}

static void branch_on_flags(const struct arm_execution *execution)
{
    static const enum pt_branch_condition conditions[8] = {PT_IF_EQUAL,    PT_IF_BELOW,
                                                           PT_IF_NEGATIVE, [4] = PT_IF_NOT_ABOVE,
                                                           PT_IF_LESS,     PT_IF_NOT_GREATER};
    enum pt_branch_condition condition = conditions[bits(execution->word, 1, 3)];

    /* Of each pair of codes, eq and mi come first, and lo, ls, lt and le second. */
    pt_flow_branch(execution->flow, execution->flow->flags, condition,
                   bits(execution->word, 0, 1) != (condition >= PT_IF_BELOW));
}

/* The first that matches counts. */
static const struct {
    uint32_t mask;
    uint32_t value;
    void (*execute)(const struct arm_execution *execution);
} encodings[] = {
    {0x3f000000, 0x08000000, access_exclusively},
    {0x3b000000, 0x18000000, access_literal},
    {0xfe400000, 0x68000000, access_unknown}, /* stgp */
    {0x3a000000, 0x28000000, access_pair},
    {0x3f200c00, 0x38200000, access_atomically},
    {0x3b000000, 0x39000000, access_single}, /* with a scaled offset */
    {0x3b200000, 0x38000000, access_single}, /* with a small one */
    {0x3b200c00, 0x38200800, access_single}, /* with an index */
    {0x3f200c00, 0x19000000, access_single}, /* ldapur, stlur */
    {0xbe000000, 0x0c000000, access_structures},
    {0x0a000000, 0x08000000, access_unknown},
    {0x9e000000, 0x84000000, access_unknown}, /* SVE's loads and stores */
    {0xffffffe0, 0xd50b7420, zero_block},
    {0xffffffe0, 0xd53bd040, read_thread_pointer},
    {0x1f000000, 0x10000000, form_address},
    {0x1f800000, 0x11000000, add},
    {0x1f000000, 0x0b000000, add},
    {0x1f800000, 0x12000000, combine_bits},
    {0x1f000000, 0x0a000000, combine_bits},
    {0x1f800000, 0x12800000, move_wide},
    {0x3f800000, 0x13000000, move_bit_field},
    {0x7fe00000, 0x1b000000, multiply_and_add},
    {0xff600000, 0x9b200000, multiply_and_add}, /* of two halves */
    {0xffe00000, 0x9bc00000, divide},           /* umulh, which divides by a constant */
    {0x7fe0fc00, 0x1ac00800, divide},
    {0x7c000000, 0x34000000, branch_on_zero},
    {0xff000000, 0x54000000, branch_on_flags},
};

static void execute(struct pt_dataflow *flow, const uint8_t *code, size_t size, uint64_t elf_addr)
{
    struct arm_execution execution = {flow, .elf_addr = elf_addr};

    memcpy(&execution.word, code, sizeof(execution.word));
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        if ((execution.word & encodings[i].mask) == encodings[i].value) {
            encodings[i].execute(&execution);
            return;
        }
    }
    clobber(&execution, 0);
    flow->flags.size = 0;
}

const struct pt_instruction_set pt_instructions_aarch64 = {step, execute, KEPT_BY_CALLS};
