#include "src/stack/walker.h"

#include "src/jitcode/table.h"
#include "src/stack/frames.h"
#include "src/stack/gap_finder.h"
#include "src/stack/skid.h"
#include "src/unwind/runtime_stubs.h"

struct pt_walker *pt_walker_create(const struct pt_target *target)
{
    struct pt_walker *walker = g_new(struct pt_walker, 1);

    *walker = (struct pt_walker){target, pt_unwinder_create(), pt_runtime_stubs_create(),
                                 pt_skid_create(),
                                 .addresses = g_array_new(false, false, sizeof(uint64_t))};
    return walker;
}

void pt_walker_destroy(struct pt_walker *walker)
{
    pt_skid_destroy(walker->skid);
    pt_runtime_stubs_destroy(walker->stubs);
    pt_unwinder_destroy(walker->unwinder);
    g_array_unref(walker->addresses);
    g_free(walker->frames);
    g_free(walker);
}

void pt_walk_push_native(struct pt_walk *walk, bool glue)
{
    *pt_walk_push(walk) = (struct pt_walk_frame){
        pt_cursor_code_addr(&walk->cursor), .kind = glue ? PT_WALK_NATIVE_GLUE : PT_WALK_NATIVE,
        .sp = walk->cursor.sp};
}

void pt_walk_push_location(struct pt_walk *walk, uint32_t location)
{
    *pt_walk_push(walk) = (struct pt_walk_frame){.kind = PT_WALK_LOCATION, .id = location};
}

void pt_walk_insert_locations(struct pt_walk *walk, uint32_t depth, const uint32_t *locations,
                              uint32_t count)
{
    uint32_t outer = walk->frame_count - MIN(depth, walk->frame_count);

    for (uint32_t i = 0; i < count; i++)
        *pt_walk_push(walk) = (struct pt_walk_frame){0};

    struct pt_walk_frame *gap = walk->walker->frames + walk->frame_count - count - outer;
    memmove(gap + count, gap, outer * sizeof(*gap));
    for (uint32_t i = 0; i < count; i++)
        gap[i] = (struct pt_walk_frame){.kind = PT_WALK_LOCATION, .id = locations[i]};
}

static enum pt_step step_amid_generated(struct pt_walk *walk, struct pt_task_process *process)
{
    struct pt_walker *walker = walk->walker;
    struct pt_cursor *cursor = &walk->cursor;
    const struct pt_space *space = &process->space;
    struct pt_generated *code =
        pt_code_table_find(process->code, space, pt_cursor_code_addr(cursor));
    if (code)
        return pt_generated_step(code, walker->unwinder, space, cursor);

    enum pt_step step = pt_unwinder_step(walker->unwinder, space, cursor);
    if (step == PT_STEP_CALLER || step == PT_STEP_ROOT)
        return step;
    walk->needed_steps = true;

    enum pt_step played = pt_runtime_stubs_step(
        walker->stubs, walker->unwinder, pt_code_table_live_pid(process->code), space, cursor);
    return played == PT_STEP_STUCK ? step : played;
}

enum pt_step pt_walk_step_native(struct pt_walk *walk)
{
    struct pt_walk_outcome *outcome = &walk->outcome;
    uint64_t sp = walk->cursor.sp;
    struct pt_task_process *process = walk->task->process;
    enum pt_step step =
        process->code && !walk->cursor.registers.is_32_bit
            ? step_amid_generated(walk, process)
            : pt_unwinder_step(walk->walker->unwinder, &process->space, &walk->cursor);

    if (step == PT_STEP_PAST_COPY)
        outcome->past_copy = true;
    else if (step == PT_STEP_ROOT)
        pt_find_gap_in_root(outcome, &walk->cursor);
    else if (walk->cursor.sp - sp >= PT_WIDE_FRAME)
        pt_find_gap_in_frame(outcome, sp, &walk->cursor);
    return step;
}

bool pt_walk_read(struct pt_walk *walk, uint64_t runtime_addr, uint64_t *word)
{
    bool held = pt_cursor_read(&walk->cursor, runtime_addr, word);

    if (!held && runtime_addr - walk->cursor.sp < PT_WIDE_FRAME)
        walk->outcome.past_copy = true;
    return held;
}

static void push_kernel_frame(struct pt_walk *walk, uint64_t address)
{
    *pt_walk_push(walk) = (struct pt_walk_frame){address, .kind = PT_WALK_KERNEL};
}

static void mark_stale_kernel_frames(struct pt_walk *walk, uint32_t count)
{
    struct pt_walker *walker = walk->walker;

    for (struct pt_walk_frame *frame = walker->frames; count--; frame++) {
        if (frame->kind == PT_WALK_KERNEL &&
            pt_module_set_kernel_is_stale(walker->target->modules, frame->runtime_addr, walk->time))
            frame->kind = PT_WALK_LATER_KERNEL_CODE;
    }
}

static void push_kernel_frames(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    /* A precise sample of user code has the chain of the interrupt, which came later. */
    if (sample->ip && !sample->in_kernel)
        return;
    if (sample->in_kernel && !sample->kernel_depth)
        push_kernel_frame(walk, sample->ip);
    for (uint32_t i = 0; i < sample->kernel_depth; i++)
        push_kernel_frame(walk, sample->kernel_chain[i] - (i > 0));
}

/* Whether the walk ends here, at the trampoline's mark. Agents must see every frame of theirs, so
 * with hooks it goes on through the deep copy. */
static bool ends_at_mark(struct pt_walk *walk, enum pt_step *step)
{
    uint32_t context;

    if (!walk->last || !walk->cursor.after_call)
        return false;

    enum pt_last_stack_action action = pt_last_stack_visit(
        walk->last, walk->cursor.pc, walk->cursor.sp, walk->hooks ? NULL : &context);
    if (action == PT_LAST_STACK_KNOWN)
        *pt_walk_push(walk) = (struct pt_walk_frame){.kind = PT_WALK_CONTEXT, .id = context};
    if (action != PT_LAST_STACK_WALK_ON)
        *step = action == PT_LAST_STACK_KNOWN ? PT_STEP_ROOT : PT_STEP_STUCK;
    return action != PT_LAST_STACK_WALK_ON;
}

static struct pt_unwound unwind_at_once(struct pt_walk *walk)
{
    GArray *addresses = g_array_set_size(walk->walker->addresses, 0);
    enum pt_step last_step = pt_unwinder_walk(walk->walker->unwinder, &walk->task->process->space,
                                              &walk->cursor, PT_MAX_FRAMES, addresses);

    return (struct pt_unwound){addresses->len, (const uint64_t *)addresses->data,
                               .last_step = last_step};
}

static bool needs_steps(struct pt_walk *walk, const struct pt_unwound *unwound)
{
    struct pt_task_process *process = walk->task->process;
    const struct pt_walk_hooks *hooks = walk->hooks;

    /* Beside generated code, a step has further ways to find a caller. */
    if (process->code && unwound->last_step != PT_STEP_ROOT)
        return true;
    for (uint32_t i = 0; (hooks || process->code) && i < unwound->count; i++) {
        uint64_t address = unwound->addresses[i];

        if ((hooks && hooks->claims(hooks->user, walk, address)) ||
            (process->code && pt_code_table_covers(process->code, &process->space, address)))
            return true;
    }
    return false;
}

/* The fast walk. Gives PT_STEP_CALLER, having pushed nothing, if somebody may know better than the
 * unwinder, or wants to hear of each step. */
static enum pt_step push_frames_at_once(struct pt_walk *walk)
{
    if (walk->last || walk->sample->deep.top || (walk->task->stack->needed_steps && !walk->unwound))
        return PT_STEP_CALLER;

    struct pt_unwound unwound = walk->unwound ? *walk->unwound : unwind_at_once(walk);
    if (needs_steps(walk, &unwound)) {
        pt_cursor_init(&walk->cursor, walk->sample);
        return PT_STEP_CALLER;
    }
    for (uint32_t i = 0; i < unwound.count; i++)
        *pt_walk_push(walk) = (struct pt_walk_frame){unwound.addresses[i], .kind = PT_WALK_NATIVE};
    walk->fast = true;
    walk->outcome.past_copy = unwound.last_step == PT_STEP_PAST_COPY;
    return unwound.last_step;
}

/* These three return whether they reached the root. */

static bool push_unwound_frames(struct pt_walk *walk)
{
    const struct pt_walk_hooks *hooks = walk->hooks;
    enum pt_step step = push_frames_at_once(walk);

    for (; step == PT_STEP_CALLER && walk->steps < PT_MAX_FRAMES; walk->steps++) {
        if (ends_at_mark(walk, &step))
            break;
        if (hooks && hooks->step(hooks->user, walk, &step))
            continue;
        pt_walk_push_native(walk, false);
        step = pt_walk_step_native(walk);
    }
    if (hooks)
        hooks->end(hooks->user, walk, step == PT_STEP_ROOT);
    return step == PT_STEP_ROOT;
}

/* A chain that followed frame pointers runs into rubbish where code keeps none, so it ends at the
 * first address that is not code. */
static bool push_chained_frames(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    for (uint32_t i = 0; i < sample->user_depth; i++) {
        const struct pt_mapping *mapping =
            pt_space_find(&walk->task->process->space, sample->user_chain[i] - (i > 0));

        if (i > 0 && !(mapping && mapping->executable))
            break;
        walk->cursor = (struct pt_cursor){.pc = sample->user_chain[i], .after_call = i > 0};
        pt_walk_push_native(walk, false);
    }
    return pt_walk_step_native(walk) == PT_STEP_ROOT;
}

/* Amid an exec the registers are still those of the old program, whose code and stack have gone.
 * The kernel's frames are then all that there is. */
static bool is_between_programs(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    struct pt_task *task = walk->task;

    /* Sampling that starts at an exec can precede the record of it. After the record a stack proves
     * nothing, since the old stack pointer may lie in the new program's. */
    bool before_record = !task->process->space.count && !sample->stack_size && sample->kernel_depth;

    /* An agent's stack has no kernel frames, and does not show that the exec is over. */
    task->after_exec = (task->after_exec || before_record) &&
                       !pt_space_find(&task->process->space, walk->cursor.pc);
    return task->after_exec && sample->kernel_depth;
}

/* A thread that the kernel runs within a process, as io_uring's workers are, has no user registers.
 * Nor has one that is exiting, but that came in through a system call. */
static bool never_leaves_kernel(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    if (!sample->kernel_depth || !walk->task->process->space.count)
        return sample->kernel_depth;
    if (g_str_has_prefix(walk->task->kernel_name, "iou-"))
        return true;

    const char *outermost = pt_module_symbol_at(pt_module_set_kernel(walk->walker->target->modules),
                                                sample->kernel_chain[sample->kernel_depth - 1] - 1);
    return outermost && g_str_has_prefix(outermost, "ret_from_fork");
}

static void tell_of_32_bit_code(struct pt_walker *walker)
{
    if (!walker->told_of_32_bit_code)
        pt_profile_tell(walker->target->profile,
                        &(struct pt_note){PT_NOTE_WARNING,
                                          "the stacks of 32-bit code are cut: it is unwound on "
                                          "x86-64 only",
                                          "build the program as 64-bit code"});
    walker->told_of_32_bit_code = true;
}

static bool push_user_frames(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    bool is_32_bit = sample->registers && sample->registers->is_32_bit;
    bool has_registers = pt_cursor_init(&walk->cursor, sample);

    /* Older kernels give such a thread registers, but clear these two. */
    if (has_registers && !walk->cursor.pc && !walk->cursor.sp)
        return sample->kernel_depth;
    /* Agents know only 64-bit runtimes. */
    if (is_32_bit)
        walk->hooks = NULL;
    if (has_registers && (sample->stack_size || !sample->user_depth))
        return is_between_programs(walk, sample) || push_unwound_frames(walk);
    if (sample->user_depth)
        return push_chained_frames(walk, sample);
    if (is_32_bit)
        tell_of_32_bit_code(walk->walker);
    if (!sample->in_kernel)
        *pt_walk_push(walk) = (struct pt_walk_frame){sample->ip, .kind = PT_WALK_NATIVE};
    return !is_32_bit && never_leaves_kernel(walk, sample);
}

static void push_all_frames(struct pt_walk *walk)
{
    push_kernel_frames(walk, walk->sample);
    walk->outcome.whole = push_user_frames(walk, walk->sample);
}

bool pt_walk_unwind_ahead(struct pt_walk *walk, struct pt_unwound *unwound)
{
    push_all_frames(walk);
    *unwound = (struct pt_unwound){walk->frame_count, .frames = walk->walker->frames,
                                   walk->outcome,     walk->stepped_by,
                                   walk->fast,        walk->needed_steps};
    return !walk->needs_turn && walk->frame_count;
}

static void take_over_frames(struct pt_walk *walk, const struct pt_unwound *unwound)
{
    for (uint32_t i = 0; i < unwound->count; i++)
        *pt_walk_push(walk) = unwound->frames[i];
    walk->outcome = unwound->outcome;
    walk->stepped_by = unwound->stepped_by;
    walk->fast = unwound->fast;
    walk->needed_steps = unwound->needed_steps;
}

void pt_walk_unwind(struct pt_walk *walk)
{
    struct pt_thread_stack *stack = pt_thread_stack_of(walk->task);

    if (walk->sample->mark.serial) {
        walk->last = stack->last = stack->last ?: pt_last_stack_create();
        pt_last_stack_begin(walk->last, &walk->sample->mark);
    }
    if (walk->task->process->code)
        pt_code_table_advance(walk->task->process->code, walk->time);
    if (walk->unwound && walk->unwound->frames)
        take_over_frames(walk, walk->unwound);
    else
        push_all_frames(walk);
    /* An agent may have put frames among them. */
    if (walk->sample->in_kernel || walk->sample->kernel_depth)
        mark_stale_kernel_frames(walk, walk->frame_count);

    bool whole = walk->outcome.whole;
    walk->outcome.past_copy &= !whole;
    if (!pt_skid_place_leaf(walk) || !whole || !walk->frame_count)
        pt_walk_push_location(walk, PT_LOCATION_TRUNCATED);
}

bool pt_walker_argument(struct pt_walker *walker, const struct pt_space *space,
                        const struct pt_sample_event *sample, uint32_t depth, uint32_t index,
                        uint64_t *argument)
{
    struct pt_cursor cursor;
    bool found = pt_cursor_init(&cursor, sample);

    while (found && depth--)
        found = pt_unwinder_step(walker->unwinder, space, &cursor) == PT_STEP_CALLER;
    return found && pt_unwinder_argument(walker->unwinder, space, &cursor, index, argument);
}

uint32_t pt_walker_locate(struct pt_walker *walker, const struct pt_space *space,
                          const struct pt_cursor *cursor, uint64_t *callers_sp)
{
    uint64_t runtime_addr = pt_cursor_code_addr(cursor);

    *callers_sp = pt_unwinder_callers_sp(walker->unwinder, space, cursor);
    pt_profile_lock(walker->target->profile);
    uint32_t location = pt_locations_intern(
        walker->target->locations, pt_space_find(space, runtime_addr), runtime_addr, PT_ERA_PLAIN);
    pt_profile_unlock(walker->target->profile);
    return location;
}

void pt_walk_move_leaf(struct pt_walk *walk, uint64_t runtime_addr)
{
    struct pt_walk_frame *leaf = walk->walker->frames;

    if (walk->frame_count && pt_walk_frame_is_native(leaf) &&
        leaf->runtime_addr == walk->sample->ip)
        leaf->runtime_addr = runtime_addr;
}
