#include "agents/python/pairing.h"

#define UNPAIRED (-1)
#define BEYOND (-2) /* the end of a native stack that was cut */
#define LARGEST_LOOP_FRAME 4096

/* The frames that one loop runs. */
struct frame_run {
    uint32_t end; /* of its frames in the stack, which start where the previous run's end */
    uint64_t address;
    int32_t loop; /* the index of its native frame, or one of the two above */
};

struct frame_runs {
    uint32_t count;
    struct frame_run runs[PT_MAX_RAW_FRAMES + 1];
};

static const struct pt_python_native_frame *native_at(const struct pt_python_pairing *pairing,
                                                      int64_t index)
{
    return &g_array_index(pairing->native->frames, struct pt_python_native_frame, index);
}

static int32_t native_count(const struct pt_python_pairing *pairing)
{
    return (int32_t)pairing->native->frames->len;
}

static void find_runs(const struct pt_python_stack *stack, struct frame_runs *found)
{
    const struct pt_logical_stack *logical = &stack->logical;

    found->count = 0;
    for (uint32_t i = 0; i < logical->count; i++) {
        if (logical->is_entry[i])
            found->runs[found->count++] =
                (struct frame_run){i + 1, stack->positions[i].entry_address, UNPAIRED};
    }
}

/* Where the copy of the stack ends within a loop's frame, the size is not known. */
static uint64_t end_of(const struct pt_python_native_frame *frame)
{
    return frame->sp + (frame->size ?: frame->is_loop ? LARGEST_LOOP_FRAME : 0);
}

static void pair_by_address(const struct pt_python_pairing *pairing, struct frame_runs *found)
{
    int32_t next = 0;

    for (struct frame_run *run = found->runs; run < found->runs + found->count; run++) {
        while (next < native_count(pairing) && end_of(native_at(pairing, next)) <= run->address)
            next++;
        if (next == native_count(pairing))
            run->loop = pairing->whole ? UNPAIRED : BEYOND;
        else if (native_at(pairing, next)->sp <= run->address &&
                 (!pairing->is_late || !pairing->vm->loop_frame_size ||
                  pt_python_may_be_loop(pairing->vm, native_at(pairing, next))))
            run->loop = next++;
        if (run->loop >= 0)
            pt_python_learn_of_loop(pairing->vm, native_at(pairing, run->loop));
    }
}

static bool counts_as_loop(const struct pt_python_pairing *pairing, int32_t index, bool by_size)
{
    return by_size ? pt_python_may_be_loop(pairing->vm, native_at(pairing, index))
                   : native_at(pairing, index)->is_loop;
}

/* From the native frame @first outwards. */
static uint32_t count_loops(const struct pt_python_pairing *pairing, int32_t first, bool by_size)
{
    uint32_t count = 0;

    for (int32_t i = first; i < native_count(pairing); i++)
        count += counts_as_loop(pairing, i, by_size);
    return count;
}

/* Whole stacks are paired from the root, which changes least, and others from the leaf. */
static void pair_by_count(const struct pt_python_pairing *pairing, bool is_whole,
                          struct frame_runs *found)
{
    bool by_size = !pairing->vm->cold_loop.size && count_loops(pairing, 0, false) < found->count;
    int64_t run =
        is_whole && pairing->whole ? (int64_t)found->count - count_loops(pairing, 0, by_size) : 0;

    for (int32_t i = 0; i < native_count(pairing) && run < found->count; i++) {
        if (counts_as_loop(pairing, i, by_size) && run++ >= 0)
            found->runs[run - 1].loop = i;
    }
    for (run = MAX(run, 0); !pairing->whole && run < found->count; run++)
        found->runs[run].loop = BEYOND;
}

/* Whether each loop has its run and each run its loop. */
static bool fits(const struct pt_python_pairing *pairing, const struct frame_runs *found,
                 bool is_whole)
{
    uint32_t named_loops = 0;

    for (const struct frame_run *run = found->runs; run < found->runs + found->count; run++) {
        if (run->loop == UNPAIRED)
            return false;
        named_loops += run->loop >= 0 && native_at(pairing, run->loop)->is_loop;
    }
    return found->count && pairing->native->has_loop &&
           found->runs->loop == (int32_t)pairing->native->loop &&
           (!is_whole || named_loops == count_loops(pairing, 0, false));
}

/* The thread may have returned since the sample, and made other calls just as deep. */
static bool callers_fit(const struct pt_python_pairing *pairing,
                        const struct pt_python_stack *stack, const struct frame_runs *found)
{
    bool all_fit = true;

    for (uint32_t i = 1; i < found->count && found->runs[i].loop >= 0; i++) {
        const struct pt_python_position *caller = &stack->positions[found->runs[i - 1].end];
        const struct pt_python_loop_variables *loop =
            pt_python_variables_of(pairing->native, found->runs[i].loop);

        all_fit &=
            loop && pt_python_was_calling(pairing->vm, loop, caller->bytecode, caller->instruction);
    }
    return all_fit;
}

/* A greenlet or a further interpreter has a stack of its own, within the loops of another. */
static bool lacks_outer_runs(const struct pt_python_pairing *pairing,
                             const struct frame_runs *found)
{
    int32_t outermost = found->count ? found->runs[found->count - 1].loop : UNPAIRED;

    return outermost >= 0 && count_loops(pairing, outermost + 1, false);
}

static void add_outermost(const struct pt_python_pairing *pairing, struct pt_logical_stack *stack,
                          const char *marker)
{
    stack->frames[stack->count++] = pt_vm_marker(&pairing->vm->base, "%s", marker);
}

/* For the outermost run, if it has no loop. */
static uint32_t default_depth(const struct pt_python_pairing *pairing)
{
    for (int32_t i = native_count(pairing); pairing->whole && i-- > 0;) {
        if (native_at(pairing, i)->is_loop)
            return native_at(pairing, i)->depth;
    }

    /* There is no loop at all, so it is where the innermost of Python's native frames begin. */
    int32_t first = 0;
    while (first + 1 < native_count(pairing) &&
           native_at(pairing, first + 1)->depth == native_at(pairing, first)->depth + 1)
        first++;
    return pairing->whole ? native_at(pairing, first)->depth : pairing->depth;
}

/* A run without a loop goes inside the run that called it. */
static void insert_runs(const struct pt_python_pairing *pairing,
                        const struct pt_logical_stack *stack, const struct frame_runs *found)
{
    struct pt_agent_host *host = pairing->vm->base.host;
    uint32_t depth = default_depth(pairing);
    uint32_t end = stack->count;

    for (uint32_t i = found->count; i-- > 0;) {
        uint32_t start = i ? found->runs[i - 1].end : 0;

        if (found->runs[i].loop >= 0)
            depth = native_at(pairing, found->runs[i].loop)->depth;
        host->insert_frames(host, depth, stack->frames + start, end - start);
        end = start;
    }
}

void pt_python_insert_frames(const struct pt_python_pairing *pairing, struct pt_python_stack *stack)
{
    const struct pt_python_native_stack *native = pairing->native;
    struct frame_runs found;

    if ((!native_count(pairing) && pairing->whole) ||
        (stack ? !stack->logical.count : !native->has_loop))
        return;
    if (!stack) {
        struct pt_agent_host *host = pairing->vm->base.host;
        pt_agent_frame_id marker = pt_vm_marker(&pairing->vm->base, "[Python stack unknown]");

        host->insert_frames(host, default_depth(pairing), &marker, 1);
        return;
    }

    struct pt_logical_stack *logical = &stack->logical;
    find_runs(stack, &found);
    if (stack->has_addresses)
        pair_by_address(pairing, &found);
    else
        pair_by_count(pairing, logical->whole, &found);
    /* The stack was cut within its first run, or is only a marker. */
    if (!found.count)
        found.runs[found.count++] =
            (struct frame_run){.loop = native->has_loop ? (int32_t)native->loop : UNPAIRED};
    if (!logical->whole || (!pairing->is_late && lacks_outer_runs(pairing, &found)))
        add_outermost(pairing, logical, "[Python stack cut]");
    if (pairing->is_late &&
        !(fits(pairing, &found, logical->whole) && callers_fit(pairing, stack, &found)))
        logical->approximate = true;
    if (logical->approximate)
        add_outermost(pairing, logical, PT_APPROXIMATE);
    insert_runs(pairing, logical, &found);
}
