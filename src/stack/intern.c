/* Turns the frames of a walk into a context. */
#include "src/jitcode/table.h"
#include "src/stack/frames.h"

struct path_step {
    struct pt_walk_frame frame;
    uint32_t context;
};

static bool same_frame(const struct pt_walk_frame *a, const struct pt_walk_frame *b)
{
    return a->runtime_addr == b->runtime_addr && a->kind == b->kind && a->id == b->id &&
           a->sp == b->sp;
}

/* Clears *lasting for an unmapped address, which may be mapped without a change of layout. */
static uint32_t location_of(struct pt_walker *walker, const struct pt_space *space,
                            const struct pt_walk_frame *frame, bool *lasting)
{
    if (frame->kind == PT_WALK_LOCATION)
        return frame->id;
    if (frame->kind == PT_WALK_KERNEL || frame->kind == PT_WALK_LATER_KERNEL_CODE) {
        struct pt_module_set *modules = walker->target->modules;
        struct pt_mapping kernel = {.module = frame->kind == PT_WALK_KERNEL
                                                  ? pt_module_set_kernel(modules)
                                                  : pt_module_set_later_kernel_code(modules)};

        return pt_locations_intern(walker->target->locations, &kernel, frame->runtime_addr,
                                   PT_ERA_PLAIN);
    }

    const struct pt_mapping *mapping = pt_space_find(space, frame->runtime_addr);
    *lasting &= mapping != NULL;
    return pt_locations_intern(walker->target->locations, mapping, frame->runtime_addr,
                               frame->kind == PT_WALK_NATIVE_GLUE ? PT_ERA_GLUE : PT_ERA_PLAIN);
}

/* What an address of generated code means depends on the moment, so no earlier stack can say. */
static void locate_generated(struct pt_walk *walk, struct pt_task_process *process)
{
    struct pt_walker *walker = walk->walker;
    uint32_t count = walk->fast ? 1 : walk->frame_count; /* the leaf may have been moved since */

    for (struct pt_walk_frame *frame = walker->frames; frame < walker->frames + count; frame++) {
        uint32_t location =
            pt_walk_frame_is_native(frame)
                ? pt_code_table_locate(process->code, &process->space, frame->runtime_addr)
                : 0;

        walk->needed_steps |= location != 0;
        if (location)
            *frame =
                (struct pt_walk_frame){frame->runtime_addr, PT_WALK_LOCATION, location, frame->sp};
    }
}

static uint32_t intern_frames(struct pt_walker *walker, const struct pt_space *space,
                              struct pt_thread_stack *stack, uint32_t count)
{
    if (!stack->path)
        stack->path = g_array_new(false, false, sizeof(struct path_step));

    uint32_t reusable =
        stack->layout == space->layout && stack->era == walker->era ? stack->path->len : 0;
    struct path_step *path = (struct path_step *)g_array_set_size(stack->path, count)->data;
    const struct pt_walk_frame *root = &walker->frames[count - 1];
    uint32_t context = PT_CONTEXT_ROOT;
    uint32_t depth = 0;
    for (; depth < MIN(reusable, count) && same_frame(&path[depth].frame, root - depth); depth++)
        context = path[depth].context;

    bool lasting = true;
    pt_profile_lock(walker->target->profile);
    for (; depth < count; depth++) {
        const struct pt_walk_frame *frame = root - depth;

        context = frame->kind == PT_WALK_CONTEXT
                      ? frame->id
                      : pt_profile_intern_context(walker->target->profile, context,
                                                  location_of(walker, space, frame, &lasting));
        path[depth] = (struct path_step){*frame, context};
    }
    pt_profile_unlock(walker->target->profile);
    stack->layout = lasting ? space->layout : 0;
    stack->era = walker->era;
    return context;
}

static void update_last_stack(struct pt_walk *walk, const GArray *path)
{
    for (uint32_t depth = 0; depth < path->len; depth++) {
        const struct path_step *step = &g_array_index(path, struct path_step, depth);

        pt_last_stack_add(walk->last, &(struct pt_last_stack_frame){step->frame.runtime_addr,
                                                                    step->frame.sp, step->context});
    }
    pt_last_stack_end(walk->last, walk->sample->run_time);
}

uint32_t pt_walk_intern(struct pt_walk *walk)
{
    struct pt_thread_stack *stack = walk->task->stack;

    if (walk->task->process->code)
        locate_generated(walk, walk->task->process);
    stack->needed_steps = walk->needed_steps;

    uint32_t context =
        intern_frames(walk->walker, &walk->task->process->space, stack, walk->frame_count);
    if (walk->last)
        update_last_stack(walk, stack->path);
    return context;
}

void pt_walker_forget_contexts(struct pt_walker *walker)
{
    walker->era++;
}

bool pt_walker_last_address(const struct pt_task *task, uint32_t depth, uint64_t *runtime_addr)
{
    const GArray *path = task->stack ? task->stack->path : NULL;

    if (!path || depth >= path->len)
        return false;
    *runtime_addr = g_array_index(path, struct path_step, path->len - 1 - depth).frame.runtime_addr;
    return true;
}

uint32_t pt_walker_intern_address(struct pt_walker *walker, struct pt_task_process *process,
                                  uint64_t time, uint32_t parent, uint64_t runtime_addr)
{
    struct pt_walk_frame frame = {runtime_addr, .kind = PT_WALK_NATIVE};
    uint32_t location = 0;

    if (runtime_addr >> 63)
        frame.kind = pt_module_set_kernel_is_stale(walker->target->modules, runtime_addr, time)
                         ? PT_WALK_LATER_KERNEL_CODE
                         : PT_WALK_KERNEL;
    else if (process->code)
        location = pt_code_table_locate(process->code, &process->space, runtime_addr);

    pt_profile_lock(walker->target->profile);
    uint32_t context = pt_profile_intern_context(
        walker->target->profile, parent,
        location ?: location_of(walker, &process->space, &frame, &(bool){true}));
    pt_profile_unlock(walker->target->profile);
    return context;
}
