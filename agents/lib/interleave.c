#include "agents/lib/interleave.h"

void pt_interleaver_see(struct pt_interleaver *seen, const struct pt_vm *vm,
                        const struct pt_agent_walk *walk)
{
    uint32_t depth = walk->depth;

    seen->in_foreign_code |= !seen->entries->len && depth != seen->latest;
    if (walk->pc - walk->after_call - vm->entry_function.start < vm->entry_function.size) {
        /* Inside the loop that it calls, so that time in the loop is the logical frame's own. */
        uint32_t place = depth && seen->latest == depth ? depth - 1 : depth;

        if (!seen->entries->len)
            seen->loop_sp = seen->latest_sp;
        g_array_append_val(seen->entries, place);
    }
    seen->latest_sp = walk->sp;
    seen->latest = depth + 1;
}

static void add_outermost(struct pt_logical_stack *stack, pt_agent_frame_id marker)
{
    stack->is_entry[stack->count] = false;
    stack->frames[stack->count++] = marker;
}

static uint32_t count_runs(const struct pt_logical_stack *stack)
{
    uint32_t runs = 0;

    for (uint32_t i = 0; i < stack->count; i++)
        runs += stack->is_entry[i];
    return runs;
}

/* Code called only after the sample must not seem to have called the sampled native code. */
static void drop_later_runs(const struct pt_interleaver *seen, struct pt_logical_stack *stack)
{
    uint32_t dropped = 0;

    for (uint32_t runs = count_runs(stack); runs > seen->entries->len; dropped++)
        runs -= stack->is_entry[dropped];
    stack->count -= dropped;
    memmove(stack->frames, stack->frames + dropped, stack->count * sizeof(*stack->frames));
    memmove(stack->is_entry, stack->is_entry + dropped, stack->count);
}

/* Where the run that is number @run from the inside belongs. */
static uint32_t place_of(const struct pt_interleaver *seen, int64_t run, uint32_t beyond)
{
    return MAX(run, 0) < seen->entries->len ? g_array_index(seen->entries, uint32_t, MAX(run, 0))
                                            : beyond;
}

/* Whole stacks are paired from the root, which changes least, and others from the leaf. Runs that
 * find no native frame go at the depth @beyond. */
static void insert_runs(const struct pt_interleaver *seen, struct pt_agent_host *host,
                        const struct pt_logical_stack *stack, bool whole, uint32_t beyond)
{
    int64_t run = (int64_t)(whole && stack->whole ? seen->entries->len : count_runs(stack)) - 1;
    uint32_t end = stack->count;
    bool outermost = true; /* what lies outside the first entry joins its run */

    for (uint32_t i = stack->count; i-- > 0;) {
        if (!stack->is_entry[i])
            continue;
        if (!outermost) {
            host->insert_frames(host, place_of(seen, run--, beyond), stack->frames + i + 1,
                                end - i - 1);
            end = i + 1;
        }
        outermost = false;
    }
    host->insert_frames(host, place_of(seen, run, beyond), stack->frames, end);
}

void pt_interleave(const struct pt_interleaver *seen, const struct pt_vm *vm,
                   struct pt_logical_stack *stack, uint32_t depth, bool whole)
{
    if (stack->approximate && stack->entries_are_known && whole && seen->in_foreign_code &&
        seen->entries->len)
        drop_later_runs(seen, stack);
    if (stack->count) {
        if (!stack->whole)
            add_outermost(stack, pt_vm_marker(vm, PT_STACK_CUT, vm->interpreter->name));
        if (stack->approximate)
            add_outermost(stack, pt_vm_marker(vm, PT_APPROXIMATE));
        insert_runs(seen, vm->host, stack, whole, whole ? seen->latest - 1 : depth);
    } else if (seen->entries->len) {
        pt_agent_frame_id marker = pt_vm_marker(vm, "[%s stack unknown]", vm->interpreter->name);

        vm->host->insert_frames(vm->host, place_of(seen, seen->entries->len - 1, 0), &marker, 1);
    }
}

void pt_interleaver_reset(struct pt_interleaver *seen)
{
    g_array_set_size(seen->entries, 0);
    seen->latest = 0;
    seen->loop_sp = seen->latest_sp = 0;
    seen->in_foreign_code = false;
}
