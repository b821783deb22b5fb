#include "src/unwind/expression.h"

#include <dwarf.h>
#include <glib.h>

#include "src/unwind/arch.h"

#define MAX_DEPTH 64
#define MAX_OPERATIONS 10000 /* an expression can loop */
#define BRANCH_SIZE 3

struct evaluation {
    const struct pt_arch *arch;
    const struct pt_mapping *mapping;
    const struct pt_cursor *cursor;
    uint64_t cfa;

    enum pt_step failure; /* PT_STEP_CALLER until something fails */
    unsigned depth;
    uint64_t stack[MAX_DEPTH];
};

static uint64_t fail(struct evaluation *run, enum pt_step failure)
{
    if (run->failure == PT_STEP_CALLER)
        run->failure = failure;
    return 0;
}

static void push(struct evaluation *run, uint64_t value)
{
    if (run->depth == MAX_DEPTH)
        fail(run, PT_STEP_STUCK);
    else
        run->stack[run->depth++] = run->cursor->registers.is_32_bit ? (uint32_t)value : value;
}

static uint64_t pick(struct evaluation *run, uint64_t index)
{
    return index < run->depth ? run->stack[run->depth - 1 - index] : fail(run, PT_STEP_STUCK);
}

static uint64_t pop(struct evaluation *run)
{
    return run->depth ? run->stack[--run->depth] : fail(run, PT_STEP_STUCK);
}

static int64_t with_sign(const struct evaluation *run, uint64_t value)
{
    return run->cursor->registers.is_32_bit ? (int32_t)value : (int64_t)value;
}

static uint64_t read_register(struct evaluation *run, uint64_t number)
{
    uint64_t value = run->cursor->pc;

    if (number >= run->arch->dwarf_count)
        return fail(run, PT_STEP_STUCK);

    unsigned index = run->arch->from_dwarf[number];
    return index == pt_arch.pc || pt_register_get(run->cursor, index, &value)
               ? value
               : fail(run, PT_STEP_STUCK);
}

/* Of the file only the code is read, since its data may have changed. */
static uint64_t read_memory(struct evaluation *run, uint64_t address, uint64_t size)
{
    const struct pt_cursor *cursor = run->cursor;
    const struct pt_mapping *code = run->mapping;
    uint64_t offset = address - cursor->stack_start;
    uint64_t value = 0;

    if (size > sizeof(value))
        return fail(run, PT_STEP_STUCK);
    if (offset < cursor->stack_size && size <= cursor->stack_size - offset)
        memcpy(&value, cursor->stack + offset, size);
    else if (address < code->start || address >= code->end ||
             !pt_module_read(code->module, address - code->bias, &value, size))
        return fail(run, address >= cursor->sp ? PT_STEP_PAST_COPY : PT_STEP_STUCK);
    return value;
}

static uint64_t combine(struct evaluation *run, uint8_t atom, uint64_t left, uint64_t right)
{
    int64_t signed_left = with_sign(run, left);
    int64_t signed_right = with_sign(run, right);

    switch (atom) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (signed_right == -1)
            return -left;
        return right ? (uint64_t)(signed_left / signed_right) : fail(run, PT_STEP_STUCK);
    case DW_OP_mod:
        return right ? left % right : fail(run, PT_STEP_STUCK);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return signed_left >> MIN(right, 63);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return signed_left < signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    default:
        return fail(run, PT_STEP_STUCK);
    }
}

/* Takes the operands of @op off the stack, and gives what it pushes. */
static uint64_t result_of(struct evaluation *run, const Dwarf_Op *op)
{
    uint64_t top;

    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return op->number;
    case DW_OP_addr:
        return op->number + run->mapping->bias;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(run, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:
        return read_register(run, op->number) + op->number2;
    case DW_OP_reg0 ... DW_OP_reg31:
        return read_register(run, op->atom - DW_OP_reg0);
    case DW_OP_regx:
        return read_register(run, op->number);
    case DW_OP_call_frame_cfa:
        return run->cfa;
    case DW_OP_dup:
        return pick(run, 0);
    case DW_OP_over:
        return pick(run, 1);
    case DW_OP_pick:
        return pick(run, op->number);
    case DW_OP_deref:
        return read_memory(run, pop(run), pt_cursor_word_size(run->cursor));
    case DW_OP_deref_size:
        return read_memory(run, pop(run), op->number);
    case DW_OP_plus_uconst:
        return pop(run) + op->number;
    case DW_OP_neg:
        return -pop(run);
    case DW_OP_not:
        return ~pop(run);
    case DW_OP_abs:
        top = pop(run);
        return with_sign(run, top) < 0 ? -top : top;
    default:
        top = pop(run);
        return combine(run, op->atom, pop(run), top);
    }
}

/* Moves the top of the stack to beneath the others of its first @count values. */
static void rotate(struct evaluation *run, unsigned count)
{
    uint64_t top = pick(run, 0);

    if (run->depth < count) {
        fail(run, PT_STEP_STUCK);
        return;
    }

    uint64_t *lowest = &run->stack[run->depth - count];
    memmove(lowest + 1, lowest, (count - 1) * sizeof(top));
    *lowest = top;
}

/* The index of the operation that the branch @from leads to; @count for the end. */
static size_t target_of(struct evaluation *run, const Dwarf_Op *ops, size_t count, size_t from)
{
    int64_t offset = (int64_t)ops[from].offset + BRANCH_SIZE + (int16_t)ops[from].number;
    size_t index = from;

    while (index > 0 && (int64_t)ops[index].offset > offset)
        index--;
    while (index < count && (int64_t)ops[index].offset < offset)
        index++;
    if (index < count && (int64_t)ops[index].offset != offset)
        fail(run, PT_STEP_STUCK);
    return index;
}

static uint64_t evaluate(struct evaluation *run, const Dwarf_Op *ops, size_t count)
{
    run->depth = 0;
    for (size_t at = 0, done = 0; at < count && run->failure == PT_STEP_CALLER; done++) {
        const Dwarf_Op *op = &ops[at++];

        if (done == MAX_OPERATIONS)
            fail(run, PT_STEP_STUCK);
        else if (op->atom == DW_OP_skip || op->atom == DW_OP_bra)
            at = op->atom == DW_OP_skip || pop(run) ? target_of(run, ops, count, at - 1) : at;
        else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot)
            rotate(run, op->atom == DW_OP_swap ? 2 : 3);
        else if (op->atom == DW_OP_drop)
            pop(run);
        else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value)
            push(run, result_of(run, op));
    }
    return pop(run);
}

/* The caller's value of a register. *@slot becomes the address that it is saved at, if any. */
static uint64_t recover(struct evaluation *run, Dwarf_Frame *frame, int number, uint64_t *slot)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return fail(run, PT_STEP_STUCK);
    if (!count)
        return read_register(run, number);

    uint64_t result = evaluate(run, ops, count);
    if (run->failure != PT_STEP_CALLER || ops[count - 1].atom == DW_OP_stack_value ||
        (count == 1 && ops->atom == DW_OP_regx))
        return result;
    *slot = result;
    return read_memory(run, result, pt_cursor_word_size(run->cursor));
}

static void recover_registers(struct evaluation *run, Dwarf_Frame *frame, bool is_signal,
                              struct pt_cursor *caller)
{
    const struct pt_cursor *cursor = run->cursor;

    for (int number = 0; number < run->arch->dwarf_count; number++) {
        unsigned index = run->arch->from_dwarf[number];
        uint64_t slot = cursor->sp;

        if (index == pt_arch.pc || index == pt_arch.sp ||
            !(is_signal || run->arch->preserved & pt_register_bit(index)))
            continue;

        run->failure = PT_STEP_CALLER;
        uint64_t value = recover(run, frame, number, &slot);
        bool known = run->failure == PT_STEP_CALLER;
        /* Compilers leave a register's rule in force after the epilogue has restored it. The slot
         * that the rule names then lies outside the frame. */
        if (!is_signal && !cursor->after_call && slot - cursor->sp > caller->sp - cursor->sp - 1)
            known = pt_register_get(cursor, index, &value);
        if (known)
            pt_register_set(caller, index, value);
    }
}

enum pt_step pt_expression_step(Dwarf_Frame *frame, const struct pt_mapping *mapping,
                                const struct pt_cursor *cursor, struct pt_cursor *caller)
{
    struct evaluation run = {cursor->registers.is_32_bit ? pt_arch_32_bit : &pt_arch, mapping,
                             cursor, .failure = PT_STEP_CALLER};
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return PT_STEP_STUCK;
    run.cfa = evaluate(&run, ops, count);

    uint64_t return_addr = recover(&run, frame, return_column, &(uint64_t){0});
    if (run.failure != PT_STEP_CALLER)
        return run.failure;

    *caller = *cursor;
    pt_cursor_move(caller, return_addr, run.cfa);
    recover_registers(&run, frame, is_signal, caller);
    return PT_STEP_CALLER;
}
