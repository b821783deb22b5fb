#include "src/pipeline/walker.h"

#include "src/unwind/unwinder.h"

#define MAX_FRAMES (1 << 20)

struct frame {
    uint64_t runtime_addr;
    enum {
        NATIVE,
        KERNEL,
        GIVEN
    } kind;
    uint32_t location; /* of a GIVEN frame */
};

struct path_step {
    struct frame frame;
    uint32_t context;
};

struct pt_walker {
    struct pt_profile *profile;
    struct pt_module_set *modules;
    struct pt_naming *naming;
    struct pt_unwinder *unwinder;
    struct frame *frames; /* of the current sample, innermost first */
    uint32_t count;
    uint32_t capacity;
};

struct pt_walker *pt_walker_create(struct pt_profile *profile, struct pt_module_set *modules,
                                   struct pt_naming *naming)
{
    struct pt_walker *walker = g_new(struct pt_walker, 1);

    *walker = (struct pt_walker){profile, modules, naming, .unwinder = pt_unwinder_create()};
    return walker;
}

void pt_walker_destroy(struct pt_walker *walker)
{
    pt_unwinder_destroy(walker->unwinder);
    g_free(walker->frames);
    g_free(walker);
}

static inline void push(struct pt_walker *walker, struct frame frame)
{
    if (walker->count == walker->capacity) {
        walker->capacity = MAX(256, walker->capacity * 2);
        walker->frames = g_renew(struct frame, walker->frames, walker->capacity);
    }
    walker->frames[walker->count++] = frame;
}

static void push_kernel_frames(struct pt_walker *walker, const struct pt_sample_event *sample)
{
    if (sample->in_kernel && !sample->kernel_depth)
        push(walker, (struct frame){sample->ip, .kind = KERNEL});
    for (uint32_t i = 0; i < sample->kernel_depth; i++)
        push(walker, (struct frame){sample->kernel_chain[i] - (i > 0), .kind = KERNEL});
}

/* These three return whether they reached the root. */

static bool push_unwound_frames(struct pt_walker *walker, const struct pt_space *space,
                                struct pt_cursor *cursor)
{
    enum pt_step step = PT_STEP_CALLER;

    while (step == PT_STEP_CALLER && walker->count < MAX_FRAMES) {
        push(walker, (struct frame){pt_cursor_code_addr(cursor), .kind = NATIVE});
        step = pt_unwinder_step(walker->unwinder, space, cursor);
    }
    return step == PT_STEP_ROOT;
}

/* A chain that followed frame pointers runs into rubbish where code keeps none, so it ends at the
 * first address that is not code. */
static bool push_chained_frames(struct pt_walker *walker, const struct pt_space *space,
                                const struct pt_sample_event *sample)
{
    struct pt_cursor last = {0};

    for (uint32_t i = 0; i < sample->user_depth; i++) {
        const struct pt_mapping *mapping = pt_space_find(space, sample->user_chain[i] - (i > 0));

        if (i > 0 && !(mapping && mapping->executable))
            break;
        last = (struct pt_cursor){.pc = sample->user_chain[i], .after_call = i > 0};
        push(walker, (struct frame){pt_cursor_code_addr(&last), .kind = NATIVE});
    }
    return pt_unwinder_step(walker->unwinder, space, &last) == PT_STEP_ROOT;
}

static bool push_user_frames(struct pt_walker *walker, const struct pt_space *space,
                             const struct pt_sample_event *sample)
{
    struct pt_cursor cursor;

    if (pt_cursor_init(&cursor, sample) && (sample->stack_size || !sample->user_depth))
        return push_unwound_frames(walker, space, &cursor);
    if (sample->user_depth)
        return push_chained_frames(walker, space, sample);
    if (!sample->in_kernel)
        push(walker, (struct frame){sample->ip, .kind = NATIVE});

    bool is_kernel_thread = sample->kernel_depth && !space->count;
    return is_kernel_thread;
}

static bool same_frame(const struct frame *a, const struct frame *b)
{
    return a->runtime_addr == b->runtime_addr && a->kind == b->kind && a->location == b->location;
}

/* Clears *lasting for an unmapped address, which may be mapped without a change of layout. */
static uint32_t location_of(struct pt_walker *walker, const struct pt_space *space,
                            const struct frame *frame, bool *lasting)
{
    if (frame->kind == GIVEN)
        return frame->location;
    if (frame->kind == KERNEL) {
        struct pt_mapping kernel = {.module = pt_module_set_kernel(walker->modules)};

        return pt_naming_location(walker->naming, &kernel, frame->runtime_addr);
    }

    const struct pt_mapping *mapping = pt_space_find(space, frame->runtime_addr);
    *lasting &= mapping != NULL;
    return pt_naming_location(walker->naming, mapping, frame->runtime_addr);
}

static uint32_t intern_frames(struct pt_walker *walker, struct pt_task *task)
{
    const struct pt_space *space = &task->process->space;

    if (!task->path)
        task->path = g_array_new(false, false, sizeof(struct path_step));

    uint32_t reusable = task->path_layout == space->layout ? task->path->len : 0;
    struct path_step *path = (struct path_step *)g_array_set_size(task->path, walker->count)->data;
    const struct frame *root = &walker->frames[walker->count - 1];
    uint32_t context = PT_CONTEXT_ROOT;
    uint32_t depth = 0;
    for (; depth < MIN(reusable, walker->count) && same_frame(&path[depth].frame, root - depth);
         depth++)
        context = path[depth].context;

    bool lasting = true;
    pt_profile_lock(walker->profile);
    for (; depth < walker->count; depth++) {
        uint32_t location = location_of(walker, space, root - depth, &lasting);

        context = pt_profile_intern_context(walker->profile, context, location);
        path[depth] = (struct path_step){*(root - depth), context};
    }
    pt_profile_unlock(walker->profile);
    task->path_layout = lasting ? space->layout : 0;
    return context;
}

uint32_t pt_walker_context(struct pt_walker *walker, struct pt_task *task,
                           const struct pt_sample_event *sample)
{
    walker->count = 0;
    push_kernel_frames(walker, sample);

    bool whole = push_user_frames(walker, &task->process->space, sample);
    /* Precise sampling and breakpoints know the instruction better than the registers do. */
    if (!sample->in_kernel && walker->frames[0].kind == NATIVE)
        walker->frames[0].runtime_addr = sample->ip;
    if (!whole)
        push(walker, (struct frame){.kind = GIVEN, .location = PT_LOCATION_TRUNCATED});
    return intern_frames(walker, task);
}
