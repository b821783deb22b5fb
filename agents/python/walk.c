#include "agents/python/walk.h"

#include "agents/lib/still_blocked.h"
#include "agents/python/correction.h"
#include "agents/python/read_stack.h"

struct pt_python_walker *pt_python_walker_create(void)
{
    struct pt_python_walker *walker = g_new0(struct pt_python_walker, 1);

    walker->native.frames = g_array_new(false, false, sizeof(struct pt_python_native_frame));
    walker->native.variables = g_array_new(false, false, sizeof(struct pt_python_loop_variables));
    walker->blocked = pt_late_reader_create(&pt_python_interpreter);
    return walker;
}

void pt_python_walker_destroy(struct pt_python_walker *walker)
{
    g_array_unref(walker->native.frames);
    g_array_unref(walker->native.variables);
    pt_late_reader_destroy(walker->blocked);
    g_free(walker);
}

/* A walk that came with no stack may be of a block that still lasts. */
static const struct pt_raw_stack *read_if_still_blocked(struct pt_python_walker *walker,
                                                        const struct pt_python_vm *vm, uint32_t tid)
{
    const struct pt_python_native_stack *native = &walker->native;

    if (!native->has_loop || native->is_in_loop)
        return NULL;
    return pt_read_if_still_blocked(
        walker->blocked, &vm->base, tid,
        g_array_index(native->frames, struct pt_python_native_frame, native->loop).sp);
}

/* Python notes only that a collection is going on. Once a finalizer runs, it or any other thread
 * may be the one that holds the GIL. A single sample could be due to a late read. */
static bool is_collecting(struct pt_python_vm *vm, const struct pt_python_native_stack *native,
                          const struct pt_raw_stack *raw)
{
    if (raw->flags & PT_PYTHON_IN_COLLECTION)
        vm->code_in_collection += native->is_in_loop && !vm->layout.is_free_threaded;
    else
        vm->code_in_collection = 0;
    return raw->flags & PT_PYTHON_RUNS_ALONE && !native->is_in_loop && vm->code_in_collection < 2;
}

/* @raw is NULL if every read found the stack torn. */
static struct pt_python_stack *name_late_stack(struct pt_python_walker *walker,
                                               struct pt_python_vm *vm,
                                               const struct pt_agent_walk *walk,
                                               const struct pt_raw_stack *raw)
{
    walker->raw.count = 0;
    if (raw)
        memcpy(&walker->raw, raw, PT_RAW_STACK_SIZE(raw->count));

    bool is_confirmed = pt_python_correct(
        vm, pt_python_variables_of(&walker->native, walker->native.loop), walk, &walker->raw);
    if (!walker->raw.count)
        return NULL;
    pt_python_name_stack(vm, &walker->raw, is_collecting(vm, &walker->native, &walker->raw),
                         &walker->stack);
    walker->stack.logical.approximate = !is_confirmed || !(walker->raw.flags & PT_STACK_STEADY);
    return &walker->stack;
}

static struct pt_python_stack *find_stack(struct pt_python_walker *walker,
                                          const struct pt_capture *capture,
                                          const struct pt_agent_walk *walk, bool whole,
                                          bool *is_late)
{
    struct pt_python_vm *vm = walk->thread->process->data;
    const struct pt_raw_stack *raw =
        pt_capture_stack(capture, walk) ?: read_if_still_blocked(walker, vm, walk->thread->tid);

    *is_late = !raw || (raw == &capture->late_stack && !(raw->flags & PT_STACK_AT_BLOCK));
    if (*is_late && walker->native.has_loop)
        return name_late_stack(walker, vm, walk, raw);
    /* A whole native stack without a loop ran no Python code, whatever was read later. */
    if (*is_late && (!raw || whole))
        return NULL;
    pt_python_name_stack(vm, raw, is_collecting(vm, &walker->native, raw), &walker->stack);
    return &walker->stack;
}

void pt_python_end_walk(struct pt_python_walker *walker, const struct pt_capture *capture,
                        const struct pt_agent_walk *walk, bool whole)
{
    struct pt_python_vm *vm = walk->thread->process->data;
    struct pt_python_pairing pairing = {vm, &walker->native, walk->depth, .whole = whole};

    if (vm->base.state == PT_VM_READABLE)
        pt_python_insert_frames(&pairing,
                                find_stack(walker, capture, walk, whole, &pairing.is_late));
    else if (vm->base.state == PT_VM_BOOTING)
        pt_python_insert_frames(&pairing, NULL);
    pt_python_native_stack_reset(&walker->native);
}
