#include "agents/python/correction.h"

#include "agents/python/read_stack.h"
#include "src/base/clock.h"

#define MOST_KEPT_BYTES (8 << 20)
#define CHECK_LIFETIME (10 * PT_MILLISECOND)

/* Bytecode that one thread has run. Two that overlap count as equal. */
struct code_range {
    uint32_t tid;
    uint64_t start;
    uint64_t size;
};

struct earlier_stack {
    struct code_range range; /* of its innermost frame */
    uint64_t seen_at;        /* when that code was last known to be there */
    size_t size;
    uint64_t raw[]; /* a struct pt_raw_stack */
};

struct pt_python_corrector {
    GTree *earlier; /* a set of struct earlier_stack */
    size_t kept_bytes;
};

static int compare_ranges(const void *left, const void *right, void *unused)
{
    const struct code_range *a = left, *b = right;

    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    return a->start + a->size <= b->start ? -1 : b->start + b->size <= a->start;
}

void pt_python_corrector_destroy(struct pt_python_corrector *corrector)
{
    g_tree_unref(corrector->earlier);
    g_free(corrector);
}

static struct pt_python_corrector *corrector_of(struct pt_python_vm *vm)
{
    if (!vm->corrector) {
        vm->corrector = g_new0(struct pt_python_corrector, 1);
        vm->corrector->earlier = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
    }
    return vm->corrector;
}

static void forget(struct pt_python_corrector *corrector, struct earlier_stack *earlier)
{
    corrector->kept_bytes -= earlier->size;
    g_tree_remove(corrector->earlier, earlier);
}

static void keep(struct pt_python_corrector *corrector, const struct pt_agent_walk *walk,
                 struct pt_python_bytecode bytecode, const struct pt_raw_stack *stack)
{
    struct code_range range = {walk->thread->tid, bytecode.start, bytecode.size};
    size_t size = PT_RAW_STACK_SIZE(stack->count);

    if (range.start + range.size <= range.start)
        return;
    if (corrector->kept_bytes > MOST_KEPT_BYTES) {
        g_tree_unref(corrector->earlier);
        corrector->earlier = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
        corrector->kept_bytes = 0;
    }
    for (struct earlier_stack *stale; (stale = g_tree_lookup(corrector->earlier, &range));)
        forget(corrector, stale);

    struct earlier_stack *earlier = g_malloc(sizeof(*earlier) + size);
    *earlier = (struct earlier_stack){range, walk->time, size};
    memcpy(earlier->raw, stack, size);
    corrector->kept_bytes += size;
    g_tree_insert(corrector->earlier, earlier, earlier);
}

static struct earlier_stack *earlier_in(const struct pt_python_corrector *corrector,
                                        const struct pt_agent_walk *walk, uint64_t address)
{
    return g_tree_lookup(corrector->earlier, &(struct code_range){walk->thread->tid, address, 1});
}

/* Whether the rival clues lead to no other code than the first one does. */
static bool agree(const struct pt_python_corrector *corrector, const struct pt_agent_walk *walk,
                  const struct pt_python_clues *clues)
{
    for (uint32_t i = 1; i < clues->count; i++) {
        const struct earlier_stack *other = earlier_in(corrector, walk, clues->addresses[i]);

        if (other && *clues->addresses - other->range.start >= other->range.size)
            return false;
    }
    return clues->count;
}

static bool recall(struct pt_python_vm *vm, const struct pt_agent_walk *walk, uint64_t address,
                   struct pt_raw_stack *stack)
{
    struct earlier_stack *earlier = earlier_in(vm->corrector, walk, address);

    if (!earlier)
        return false;
    if (walk->time > earlier->seen_at + CHECK_LIFETIME) {
        const struct pt_raw_frame *frame =
            (const void *)((const char *)earlier->raw + PT_RAW_STACK_SIZE(0));

        earlier->seen_at = walk->time;
        if (!pt_python_is_current(vm, frame)) {
            forget(vm->corrector, earlier);
            return false;
        }
    }
    memcpy(stack, earlier->raw, earlier->size);
    stack->flags &= PT_PYTHON_HAS_ADDRESSES;
    return true;
}

/* Drops the frames that were called after the sample. False if none has the running code. */
static bool end_at(struct pt_python_vm *vm, const struct pt_python_clues *clues,
                   struct pt_raw_stack *stack)
{
    uint64_t instruction = *clues->addresses - PT_PYTHON_UNIT;

    for (uint32_t i = 0; i < stack->count; i++) {
        struct pt_python_bytecode bytecode = pt_python_bytecode_of(vm, &stack->frames[i]);

        if (!pt_python_bytecode_holds(bytecode, instruction))
            continue;
        stack->count -= i;
        memmove(stack->frames, stack->frames + i, stack->count * sizeof(*stack->frames));
        stack->frames->pc = instruction - bytecode.pc_base;
        if (i)
            stack->flags &= ~PT_PYTHON_RUNS_ALONE;
        return true;
    }
    return false;
}

/* Unlike a slot, a register does not stay dead for long. One may be at the instruction's start. */
static uint64_t furthest_register(const struct pt_python_loop_variables *loop,
                                  struct pt_python_bytecode bytecode)
{
    uint64_t furthest = 0;

    for (uint32_t i = 0; i < PT_MAX_REGISTERS; i++) {
        if (pt_python_bytecode_holds(bytecode, loop->registers[i] - PT_PYTHON_UNIT))
            furthest = MAX(furthest, loop->registers[i]);
    }
    return furthest;
}

/* The address of the next instruction, if the registers point into one known piece of code alone.
 * Otherwise 0. */
static uint64_t next_by_registers(const struct pt_python_corrector *corrector,
                                  const struct pt_agent_walk *walk,
                                  const struct pt_python_loop_variables *loop)
{
    const struct earlier_stack *only = NULL;
    uint64_t furthest = 0;

    for (uint32_t i = 0; i < PT_MAX_REGISTERS; i++) {
        const struct earlier_stack *found =
            earlier_in(corrector, walk, loop->registers[i] - PT_PYTHON_UNIT);

        if (!found)
            continue;
        if (only && found != only)
            return 0;
        only = found;
        furthest = MAX(furthest, loop->registers[i]);
    }
    return furthest;
}

/* Makes @stack end where the first of the @clues says. False if that took an earlier one, or none.
 */
static bool overrule(struct pt_python_vm *vm, const struct pt_agent_walk *walk,
                     const struct pt_python_clues *clues, struct pt_raw_stack *stack)
{
    if (end_at(vm, clues, stack))
        return true;
    if (recall(vm, walk, *clues->addresses - PT_PYTHON_UNIT, stack))
        end_at(vm, clues, stack);
    return false;
}

/* Moves the @innermost frame to the sample's line, if it is in the sample's function. A native
 * callee belongs to one instruction, so with that the clues must agree on more than the function.
 */
static bool support(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                    const struct pt_python_clues *clues, struct pt_raw_frame *innermost)
{
    struct pt_python_bytecode bytecode = pt_python_bytecode_of(vm, innermost);
    uint64_t late = bytecode.pc_base + innermost->pc;
    uint64_t next = furthest_register(loop, bytecode);

    if (!pt_python_bytecode_holds(bytecode, *clues->addresses))
        return false;
    if (loop->is_calling && pt_python_clues_follow(clues, bytecode, late))
        return true;
    if (next)
        innermost->pc = next - PT_PYTHON_UNIT - bytecode.pc_base;
    return next;
}

/* The callers in the latest stack that ended in some code are a sample of that code's callers. */
bool pt_python_correct(struct pt_python_vm *vm, const struct pt_python_loop_variables *loop,
                       const struct pt_agent_walk *walk, struct pt_raw_stack *stack)
{
    struct pt_python_corrector *corrector = corrector_of(vm);
    struct pt_python_clues clues;

    pt_python_find_clues(vm, loop, &clues);
    if (stack->count) {
        struct pt_python_bytecode bytecode = pt_python_bytecode_of(vm, stack->frames);

        pt_python_vote(vm, loop, bytecode, bytecode.pc_base + stack->frames->pc);
        keep(corrector, walk, bytecode, stack);
    }

    /* A read is repeated if a call returns meanwhile, so reads alone would favour the callers of
     * tiny functions. */
    uint64_t next = loop->is_calling ? 0 : next_by_registers(corrector, walk, loop);
    if (next && !(stack->count && pt_python_bytecode_holds(pt_python_bytecode_of(vm, stack->frames),
                                                           next - PT_PYTHON_UNIT))) {
        clues.count = 1;
        *clues.addresses = next;
        overrule(vm, walk, &clues, stack);
        return false;
    }
    if (!agree(corrector, walk, &clues))
        return false;
    if (!clues.are_exact)
        return stack->count && support(vm, loop, &clues, stack->frames);
    return overrule(vm, walk, &clues, stack);
}
