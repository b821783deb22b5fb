#include "src/stack/walker.h"

#include "src/jitcode/table.h"
#include "src/stack/call_sites.h"
#include "src/unwind/runtime_stubs.h"

#define MOST_CALLS_IN_SKID 4

struct frame {
    uint64_t runtime_addr;
    enum {
        NATIVE,
        NATIVE_GLUE,
        KERNEL,
        GIVEN,
        CONTEXT /* stands for all the frames of one */
    } kind;
    uint32_t location; /* of a GIVEN frame; or the CONTEXT */
    uint64_t sp;       /* of a native frame */
};

struct path_step {
    struct frame frame;
    uint32_t context;
};

struct pt_walker {
    struct pt_profile *profile;
    struct pt_module_set *modules;
    struct pt_locations *naming;
    struct pt_unwinder *unwinder;
    struct pt_stubs *stubs;
    struct pt_call_sites *call_sites;
    struct frame *frames; /* of the current sample, innermost first */
    uint32_t capacity;
    struct pt_walk_outcome findings;
    const struct pt_unwound *unwound; /* ahead of the current walk, or NULL */
    GArray *addresses;
    bool told_of_32_bit_code;
};

struct pt_walker *pt_walker_create(struct pt_profile *profile, struct pt_module_set *modules,
                                   struct pt_locations *naming)
{
    struct pt_walker *walker = g_new(struct pt_walker, 1);

    *walker = (struct pt_walker){profile,
                                 modules,
                                 naming,
                                 .unwinder = pt_unwinder_create(),
                                 .stubs = pt_stubs_create(),
                                 .call_sites = pt_call_sites_create(),
                                 .addresses = g_array_new(false, false, sizeof(uint64_t))};
    return walker;
}

void pt_walker_destroy(struct pt_walker *walker)
{
    pt_call_sites_destroy(walker->call_sites);
    pt_stubs_destroy(walker->stubs);
    pt_unwinder_destroy(walker->unwinder);
    g_array_unref(walker->addresses);
    g_free(walker->frames);
    g_free(walker);
}

/* The caller fills it in place: a copy would have to wait for each of the fields' stores. */
static inline struct frame *push(struct pt_walk *walk)
{
    struct pt_walker *walker = walk->walker;

    if (walk->frame_count == walker->capacity) {
        walker->capacity = MAX(256, walker->capacity * 2);
        walker->frames = g_renew(struct frame, walker->frames, walker->capacity);
    }
    return &walker->frames[walk->frame_count++];
}

void pt_walk_push_native(struct pt_walk *walk, bool glue)
{
    *push(walk) = (struct frame){pt_cursor_code_addr(&walk->cursor),
                                 .kind = glue ? NATIVE_GLUE : NATIVE, .sp = walk->cursor.sp};
}

void pt_walk_push_location(struct pt_walk *walk, uint32_t location)
{
    *push(walk) = (struct frame){.kind = GIVEN, .location = location};
}

void pt_walk_insert_locations(struct pt_walk *walk, uint32_t depth, const uint32_t *locations,
                              uint32_t count)
{
    uint32_t outer = walk->frame_count - MIN(depth, walk->frame_count);

    for (uint32_t i = 0; i < count; i++)
        *push(walk) = (struct frame){0};

    struct frame *gap = walk->walker->frames + walk->frame_count - count - outer;
    memmove(gap + count, gap, outer * sizeof(*gap));
    for (uint32_t i = 0; i < count; i++)
        gap[i] = (struct frame){.kind = GIVEN, .location = locations[i]};
}

static enum pt_step step_amid_generated(struct pt_walker *walker, struct pt_task_process *process,
                                        struct pt_cursor *cursor)
{
    const struct pt_space *space = &process->space;
    struct pt_generated *code =
        pt_code_table_find(process->code, space, pt_cursor_code_addr(cursor));
    if (code)
        return pt_generated_step(code, walker->unwinder, space, cursor);

    enum pt_step step = pt_unwinder_step(walker->unwinder, space, cursor);
    if (step == PT_STEP_CALLER || step == PT_STEP_ROOT)
        return step;

    enum pt_step played = pt_stubs_step(walker->stubs, walker->unwinder,
                                        pt_code_table_live_pid(process->code), space, cursor);
    return played == PT_STEP_STUCK ? step : played;
}

enum pt_step pt_walk_step_native(struct pt_walk *walk)
{
    struct pt_walk_outcome *findings = &walk->walker->findings;
    uint64_t sp = walk->cursor.sp;
    struct pt_task_process *process = walk->task->process;
    enum pt_step step =
        process->code && !walk->cursor.registers.is_32_bit
            ? step_amid_generated(walk->walker, process, &walk->cursor)
            : pt_unwinder_step(walk->walker->unwinder, &process->space, &walk->cursor);

    if (step == PT_STEP_PAST_COPY)
        findings->past_copy = true;
    else if (step == PT_STEP_ROOT)
        pt_find_gap_in_root(findings, &walk->cursor);
    else if (walk->cursor.sp - sp >= PT_WIDE_FRAME)
        pt_find_gap_in_frame(findings, sp, &walk->cursor);
    return step;
}

bool pt_walk_read(struct pt_walk *walk, uint64_t runtime_addr, uint64_t *word)
{
    bool held = pt_cursor_read(&walk->cursor, runtime_addr, word);

    if (!held && runtime_addr - walk->cursor.sp < PT_WIDE_FRAME)
        walk->walker->findings.past_copy = true;
    return held;
}

static void push_kernel_frames(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    /* A precise sample of user code has the chain of the interrupt, which came later. */
    if (sample->ip && !sample->in_kernel)
        return;
    if (sample->in_kernel && !sample->kernel_depth)
        *push(walk) = (struct frame){sample->ip, .kind = KERNEL};
    for (uint32_t i = 0; i < sample->kernel_depth; i++)
        *push(walk) = (struct frame){sample->kernel_chain[i] - (i > 0), .kind = KERNEL};
}

/* Whether the walk ends here, at the trampoline's mark. Agents must see every frame of theirs, so
 * with a guide it goes on through the mirror. */
static bool ends_at_mark(struct pt_walk *walk, bool guided, enum pt_step *step)
{
    uint32_t context;

    if (!walk->trail || !walk->cursor.after_call)
        return false;

    enum pt_last_stack_verdict verdict = pt_last_stack_visit(
        walk->trail, walk->cursor.pc, walk->cursor.sp, guided ? NULL : &context);
    if (verdict == PT_LAST_STACK_KNOWN)
        *push(walk) = (struct frame){.kind = CONTEXT, .location = context};
    if (verdict != PT_LAST_STACK_WALK_ON)
        *step = verdict == PT_LAST_STACK_KNOWN ? PT_STEP_ROOT : PT_STEP_STUCK;
    return verdict != PT_LAST_STACK_WALK_ON;
}

static struct pt_unwound unwind_at_once(struct pt_walk *walk)
{
    GArray *addresses = g_array_set_size(walk->walker->addresses, 0);
    enum pt_step last_step = pt_unwinder_walk(walk->walker->unwinder, &walk->task->process->space,
                                              &walk->cursor, PT_MAX_FRAMES, addresses);

    return (struct pt_unwound){(const uint64_t *)addresses->data, addresses->len, last_step};
}

/* Gives PT_STEP_CALLER, having pushed nothing, if somebody may know better than the unwinder, or
 * wants to hear of each step. */
static enum pt_step push_plain_frames(struct pt_walk *walk, const struct pt_sample_event *sample,
                                      const struct pt_walk_hooks *guide)
{
    const struct pt_unwound *prepared = walk->walker->unwound;

    if (walk->trail || walk->task->process->code || sample->deep.top || (guide && !prepared))
        return PT_STEP_CALLER;

    struct pt_unwound unwound = prepared ? *prepared : unwind_at_once(walk);
    for (uint32_t i = 0; guide && i < unwound.count; i++) {
        if (guide->wants(guide->user, walk, unwound.addresses[i]))
            return PT_STEP_CALLER;
    }
    for (uint32_t i = 0; i < unwound.count; i++)
        *push(walk) = (struct frame){unwound.addresses[i], .kind = NATIVE};
    walk->walker->findings.past_copy = unwound.last_step == PT_STEP_PAST_COPY;
    return unwound.last_step;
}

/* These three return whether they reached the root. */

static bool push_unwound_frames(struct pt_walk *walk, const struct pt_sample_event *sample,
                                const struct pt_walk_hooks *guide)
{
    enum pt_step step = push_plain_frames(walk, sample, guide);

    for (; step == PT_STEP_CALLER && walk->steps < PT_MAX_FRAMES; walk->steps++) {
        if (ends_at_mark(walk, guide, &step))
            break;
        if (guide && guide->step(guide->user, walk, &step))
            continue;
        pt_walk_push_native(walk, false);
        step = pt_walk_step_native(walk);
    }
    if (guide)
        guide->end(guide->user, walk, step == PT_STEP_ROOT);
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
    if (g_str_has_prefix(walk->task->name, "iou-"))
        return true;

    const char *outermost = pt_module_symbol_at(pt_module_set_kernel(walk->walker->modules),
                                                sample->kernel_chain[sample->kernel_depth - 1] - 1);
    return outermost && g_str_has_prefix(outermost, "ret_from_fork");
}

static void tell_of_32_bit_code(struct pt_walker *walker)
{
    if (!walker->told_of_32_bit_code)
        pt_profile_tell(walker->profile,
                        &(struct pt_note){PT_NOTE_WARNING,
                                          "the stacks of 32-bit code are cut: it is unwound on "
                                          "x86-64 only",
                                          "build the program as 64-bit code"});
    walker->told_of_32_bit_code = true;
}

static bool push_user_frames(struct pt_walk *walk, const struct pt_sample_event *sample,
                             const struct pt_walk_hooks *guide)
{
    bool is_32_bit = sample->registers && sample->registers->is_32_bit;
    bool has_registers = pt_cursor_init(&walk->cursor, sample);

    /* Older kernels give such a thread registers, but clear these two. */
    if (has_registers && !walk->cursor.pc && !walk->cursor.sp)
        return sample->kernel_depth;
    /* Agents know only 64-bit runtimes. */
    if (has_registers && (sample->stack_size || !sample->user_depth))
        return is_between_programs(walk, sample) ||
               push_unwound_frames(walk, sample, is_32_bit ? NULL : guide);
    if (sample->user_depth)
        return push_chained_frames(walk, sample);
    if (is_32_bit)
        tell_of_32_bit_code(walk->walker);
    if (!sample->in_kernel)
        *push(walk) = (struct frame){sample->ip, .kind = NATIVE};
    return !is_32_bit && never_leaves_kernel(walk, sample);
}

static bool is_native(const struct frame *frame)
{
    return frame->kind == NATIVE || frame->kind == NATIVE_GLUE;
}

/* Makes the frame at @runtime_addr the innermost, in place of the first @count. */
static void replace_leaf(struct pt_walk *walk, uint32_t count, uint64_t runtime_addr)
{
    uint32_t outer = walk->frame_count - count;

    push(walk);
    memmove(walk->walker->frames + 1, walk->walker->frames + count, outer * sizeof(struct frame));
    walk->walker->frames[0] = (struct frame){runtime_addr, .kind = NATIVE};
    walk->frame_count = outer + 1;
}

/* Between the event and the interrupt, its function may have called others, or have returned to a
 * caller that has gone on to another call. Returns false if neither fits. */
static bool join_interrupts_stack(struct pt_walk *walk, uint64_t event_pc)
{
    struct pt_call_sites *sites = walk->walker->call_sites;
    const struct pt_space *space = &walk->task->process->space;
    struct frame *frames = walk->walker->frames;

    /* Where functions have no known extent, the interrupt's own stack is the nearest true one. */
    if (!pt_call_sites_know(sites, space, event_pc))
        return pt_space_find(space, event_pc) == pt_space_find(space, frames[0].runtime_addr) ||
               !is_native(&frames[0]);
    for (uint32_t i = 0; i < MIN(walk->frame_count, MOST_CALLS_IN_SKID); i++) {
        if (is_native(&frames[i]) &&
            pt_call_sites_same_function(sites, space, event_pc, frames[i].runtime_addr)) {
            frames[i].runtime_addr = event_pc;
            walk->frame_count -= i;
            memmove(frames, frames + i, walk->frame_count * sizeof(*frames));
            return true;
        }
    }
    for (uint32_t i = 0; i < MIN(walk->frame_count, MOST_CALLS_IN_SKID); i++) {
        if (is_native(&frames[i]) &&
            pt_call_sites_has_call(sites, space, frames[i].runtime_addr, event_pc)) {
            replace_leaf(walk, i, event_pc);
            return true;
        }
    }
    return false;
}

/* From the event's registers, a stack holds only if the interrupt came in the same function. */
static bool has_stayed_in_function(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    struct pt_task_process *process = walk->task->process;
    const struct pt_generated *code =
        process->code ? pt_code_table_find(process->code, &process->space, sample->ip) : NULL;

    if (code)
        return code == pt_code_table_find(process->code, &process->space, sample->interrupt_pc);
    return pt_call_sites_same_function(walk->walker->call_sites, &process->space, sample->ip,
                                       sample->interrupt_pc);
}

/* Precise sampling and breakpoints know the instruction better than the registers do. Returns false
 * if its callers are unknown. */
static bool place_leaf(struct pt_walk *walk, const struct pt_sample_event *sample)
{
    if (!walk->frame_count || !sample->ip || sample->in_kernel)
        return true;
    if (!sample->interrupt_pc || sample->interrupt_pc == sample->ip) {
        if (walk->walker->frames[0].kind == NATIVE)
            walk->walker->frames[0].runtime_addr = sample->ip;
        return true;
    }
    if (sample->starts_at_interrupt ? join_interrupts_stack(walk, sample->ip)
                                    : has_stayed_in_function(walk, sample))
        return true;
    replace_leaf(walk, walk->frame_count, sample->ip);
    return false;
}

static bool same_frame(const struct frame *a, const struct frame *b)
{
    return a->runtime_addr == b->runtime_addr && a->kind == b->kind && a->location == b->location &&
           a->sp == b->sp;
}

/* Clears *lasting for an unmapped address, which may be mapped without a change of layout. */
static uint32_t location_of(struct pt_walker *walker, const struct pt_space *space,
                            const struct frame *frame, bool *lasting)
{
    if (frame->kind == GIVEN)
        return frame->location;
    if (frame->kind == KERNEL) {
        struct pt_mapping kernel = {.module = pt_module_set_kernel(walker->modules)};

        return pt_locations_intern(walker->naming, &kernel, frame->runtime_addr, false);
    }

    const struct pt_mapping *mapping = pt_space_find(space, frame->runtime_addr);
    *lasting &= mapping != NULL;
    return pt_locations_intern(walker->naming, mapping, frame->runtime_addr,
                               frame->kind == NATIVE_GLUE);
}

/* What an address of generated code means depends on the moment, so no earlier stack can say. */
static void locate_generated(struct pt_walker *walker, struct pt_task_process *process,
                             uint32_t count)
{
    for (struct frame *frame = walker->frames; frame < walker->frames + count; frame++) {
        uint32_t location = is_native(frame) ? pt_code_table_locate(process->code, &process->space,
                                                                    frame->runtime_addr)
                                             : 0;

        if (location)
            *frame = (struct frame){frame->runtime_addr, GIVEN, location, frame->sp};
    }
}

static uint32_t intern_frames(struct pt_walker *walker, struct pt_task *task, uint32_t count)
{
    const struct pt_space *space = &task->process->space;

    if (task->process->code)
        locate_generated(walker, task->process, count);
    if (!task->path)
        task->path = g_array_new(false, false, sizeof(struct path_step));

    uint32_t reusable = task->path_layout == space->layout ? task->path->len : 0;
    struct path_step *path = (struct path_step *)g_array_set_size(task->path, count)->data;
    const struct frame *root = &walker->frames[count - 1];
    uint32_t context = PT_CONTEXT_ROOT;
    uint32_t depth = 0;
    for (; depth < MIN(reusable, count) && same_frame(&path[depth].frame, root - depth); depth++)
        context = path[depth].context;

    bool lasting = true;
    pt_profile_lock(walker->profile);
    for (; depth < count; depth++) {
        const struct frame *frame = root - depth;

        context = frame->kind == CONTEXT
                      ? frame->location
                      : pt_profile_intern_context(walker->profile, context,
                                                  location_of(walker, space, frame, &lasting));
        path[depth] = (struct path_step){*frame, context};
    }
    pt_profile_unlock(walker->profile);
    task->path_layout = lasting ? space->layout : 0;
    return context;
}

static struct pt_last_stack *begin_trail(struct pt_task *task, const struct pt_sample_event *sample)
{
    if (!sample->mark.serial)
        return NULL;
    task->trail = task->trail ?: pt_last_stack_create();
    pt_last_stack_begin(task->trail, &sample->mark);
    return task->trail;
}

static void end_trail(const struct pt_task *task, const struct pt_sample_event *sample)
{
    for (uint32_t depth = 0; depth < task->path->len; depth++) {
        const struct path_step *step = &g_array_index(task->path, struct path_step, depth);

        pt_last_stack_add(
            task->trail,
            &(struct pt_last_stack_frame){step->frame.runtime_addr, step->frame.sp, step->context});
    }
    pt_last_stack_end(task->trail, sample->run_time);
}

void pt_walker_prepare(struct pt_walker *walker, const struct pt_unwound *unwound)
{
    walker->unwound = unwound;
}

uint32_t pt_walker_context(struct pt_walker *walker, struct pt_task *task, uint64_t time,
                           const struct pt_sample_event *sample, const struct pt_walk_hooks *guide)
{
    struct pt_walk walk = {
        .walker = walker, .task = task, .time = time, .trail = begin_trail(task, sample)};

    walker->findings = (struct pt_walk_outcome){0};
    if (task->process->code)
        pt_code_table_advance(task->process->code, time);
    push_kernel_frames(&walk, sample);

    bool whole = push_user_frames(&walk, sample, guide);
    walker->unwound = NULL;
    walker->findings.whole = whole;
    walker->findings.past_copy &= !whole;
    if (!place_leaf(&walk, sample) || !whole || !walk.frame_count)
        pt_walk_push_location(&walk, PT_LOCATION_TRUNCATED);

    uint32_t context = intern_frames(walker, task, walk.frame_count);
    if (walk.trail)
        end_trail(task, sample);
    return context;
}

bool pt_walker_last_address(const struct pt_task *task, uint32_t depth, uint64_t *runtime_addr)
{
    if (!task->path || depth >= task->path->len)
        return false;
    *runtime_addr =
        g_array_index(task->path, struct path_step, task->path->len - 1 - depth).frame.runtime_addr;
    return true;
}

uint32_t pt_walker_locate(struct pt_walker *walker, const struct pt_space *space,
                          const struct pt_cursor *cursor, uint64_t *callers_sp)
{
    uint64_t runtime_addr = pt_cursor_code_addr(cursor);

    *callers_sp = pt_unwinder_callers_sp(walker->unwinder, space, cursor);
    pt_profile_lock(walker->profile);
    uint32_t location = pt_locations_intern(walker->naming, pt_space_find(space, runtime_addr),
                                            runtime_addr, false);
    pt_profile_unlock(walker->profile);
    return location;
}

const struct pt_walk_outcome *pt_walker_findings(const struct pt_walker *walker)
{
    return &walker->findings;
}
