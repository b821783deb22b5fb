#include "src/data/dataflow.h"

void pt_dataflow_init(struct pt_dataflow *flow)
{
    *flow = (struct pt_dataflow){.terms = g_array_new(false, true, sizeof(struct pt_term))};
    g_array_set_size(flow->terms, PT_FLOW_REGISTERS);
    for (pt_term_id id = 0; id < PT_FLOW_REGISTERS; id++)
        flow->state.registers[id] = id;
}

void pt_dataflow_deinit(struct pt_dataflow *flow)
{
    g_array_unref(flow->terms);
}

static struct pt_term term_at(const struct pt_dataflow *flow, pt_term_id id)
{
    return g_array_index(flow->terms, struct pt_term, id);
}

static pt_term_id intern(struct pt_dataflow *flow, struct pt_term term)
{
    bool is_unique = term.operation == PT_TERM_UNKNOWN ||
                     (term.operation == PT_TERM_LOAD && !flow->merges_loads);

    for (guint id = flow->terms->len; !is_unique && id-- > PT_FLOW_REGISTERS;) {
        struct pt_term other = term_at(flow, id);

        if (other.operation == term.operation && other.number == term.number &&
            other.left == term.left && other.right == term.right)
            return id;
    }
    return g_array_append_val(flow->terms, term)->len - 1;
}

pt_term_id pt_flow_term(struct pt_dataflow *flow, enum pt_operation operation, uint64_t number)
{
    return intern(flow, (struct pt_term){number, .operation = operation});
}

/* Gathers constants, so that one address is one term however it was reached. */
static pt_term_id add_number(struct pt_dataflow *flow, pt_term_id left, uint64_t number)
{
    struct pt_term term = term_at(flow, left);

    if (term.operation == PT_TERM_CONSTANT || term.operation == PT_TERM_MODULE_ADDRESS)
        return pt_flow_term(flow, term.operation, term.number + number);
    if (term.operation == PT_TERM_ADD && term_at(flow, term.right).operation == PT_TERM_CONSTANT) {
        number += term_at(flow, term.right).number;
        left = term.left;
    }
    if (!number)
        return left;

    pt_term_id right = pt_flow_term(flow, PT_TERM_CONSTANT, number);
    return intern(flow, (struct pt_term){0, left, right, PT_TERM_ADD});
}

pt_term_id pt_flow_apply(struct pt_dataflow *flow, enum pt_operation operation, pt_term_id left,
                         pt_term_id right)
{
    struct pt_term second = term_at(flow, right);
    bool by_constant = second.operation == PT_TERM_CONSTANT;

    if (by_constant && (operation == PT_TERM_ADD || operation == PT_TERM_SUBTRACT))
        return add_number(flow, left, operation == PT_TERM_ADD ? second.number : -second.number);
    if (by_constant && !second.number && operation >= PT_TERM_OR)
        return left;
    if (term_at(flow, left).operation == PT_TERM_CONSTANT) {
        if (operation == PT_TERM_ADD)
            return add_number(flow, right, term_at(flow, left).number);
        if (operation == PT_TERM_OR && !term_at(flow, left).number)
            return right;
    }
    if (left == right && (operation == PT_TERM_XOR || operation == PT_TERM_SUBTRACT))
        return pt_flow_term(flow, PT_TERM_CONSTANT, 0);
    return intern(flow, (struct pt_term){0, left, right, operation});
}

pt_term_id pt_flow_apply_number(struct pt_dataflow *flow, enum pt_operation operation,
                                pt_term_id left, uint64_t right)
{
    return pt_flow_apply(flow, operation, left, pt_flow_term(flow, PT_TERM_CONSTANT, right));
}

pt_term_id pt_flow_extend(struct pt_dataflow *flow, pt_term_id value, unsigned bytes,
                          bool is_signed)
{
    unsigned spare = 64 - 8 * bytes;

    if (!bytes || bytes >= sizeof(uint64_t))
        return value;
    if (!is_signed)
        return pt_flow_apply_number(flow, PT_TERM_AND, value, UINT64_MAX >> spare);
    return pt_flow_apply_number(flow, PT_TERM_SHIFT_SIGNED,
                                pt_flow_apply_number(flow, PT_TERM_SHIFT_LEFT, value, spare),
                                spare);
}

pt_term_id pt_flow_access(struct pt_dataflow *flow, pt_term_id address, unsigned size, bool write)
{
    pt_term_id value = intern(flow, (struct pt_term){size, address, .operation = PT_TERM_LOAD});

    flow->operand =
        (struct pt_memory_operand){true, write, .size = MIN(size, UINT8_MAX), .address = address};
    if (write)
        flow->state.first_fresh_load = flow->terms->len;
    return value;
}

void pt_flow_access_unknown(struct pt_dataflow *flow)
{
    flow->operand =
        (struct pt_memory_operand){true, .address = pt_flow_term(flow, PT_TERM_UNKNOWN, 0)};
    flow->state.first_fresh_load = flow->terms->len;
}

void pt_flow_clobber(struct pt_dataflow *flow, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        flow->state.registers[__builtin_ctz(registers)] = pt_flow_term(flow, PT_TERM_UNKNOWN, 0);
}

static pt_term_id move_to_top(struct pt_dataflow *flow, pt_term_id value, unsigned size,
                              bool is_signed)
{
    return pt_flow_apply_number(
        flow, PT_TERM_XOR, pt_flow_apply_number(flow, PT_TERM_SHIFT_LEFT, value, 64 - 8 * size),
        (uint64_t)is_signed << 63);
}

void pt_flow_branch(struct pt_dataflow *flow, struct pt_comparison comparison,
                    enum pt_branch_condition condition, bool is_negated)
{
    if (condition == PT_IF_UNKNOWN || comparison.size - 1U >= sizeof(uint64_t))
        return;

    pt_term_id left = move_to_top(flow, comparison.left, comparison.size, condition >= PT_IF_LESS);
    pt_term_id right =
        move_to_top(flow, comparison.right, comparison.size, condition >= PT_IF_LESS);
    bool holds = flow->takes_branch != is_negated;
    pt_term_id result;

    if (condition == PT_IF_EQUAL) {
        result = pt_flow_apply_number(flow, PT_TERM_BELOW,
                                      pt_flow_apply(flow, PT_TERM_XOR, left, right), 1);
    } else if (condition == PT_IF_NEGATIVE) {
        result = pt_flow_apply_number(flow, PT_TERM_SHIFT_RIGHT,
                                      pt_flow_apply(flow, PT_TERM_SUBTRACT, left, right), 63);
    } else if (condition == PT_IF_BELOW || condition == PT_IF_LESS) {
        result = pt_flow_apply(flow, PT_TERM_BELOW, left, right);
    } else {
        result = pt_flow_apply(flow, PT_TERM_BELOW, right, left);
        holds = !holds;
    }
    intern(flow, (struct pt_term){holds, result, .operation = PT_TERM_GIVEN});
}
