#include "src/stack/last_stack.h"

#include <glib.h>

struct totals {
    uint64_t run_time;
    uint64_t samples;
};

struct step {
    struct pt_last_stack_frame frame;
    struct totals since; /* the thread's, before a sample first saw this activation */
};

struct pt_last_stack {
    GArray *steps; /* from the root in */
    struct totals totals;

    /* The target sends no pages from above its mark, so each mark rests on the one before. If that
     * was dead, or its sample lost, all are worthless until a sample comes without one. */
    bool broken;
    /* A mark that a walk could not get to. Later ones rest on it, until it proves to be alive. */
    struct pt_trampoline_mark doubted;

    /* Of the walk in progress. */
    struct pt_trampoline_mark mark;
    bool reached;
    bool spared;     /* so its outermost frame is among the steps already */
    bool diverged;   /* from the previous sample's frames */
    uint32_t length; /* of the steps that are known to be its own */
};

struct pt_last_stack *pt_last_stack_create(void)
{
    struct pt_last_stack *last = g_new0(struct pt_last_stack, 1);

    last->steps = g_array_new(false, false, sizeof(struct step));
    last->broken = true;
    return last;
}

void pt_last_stack_destroy(struct pt_last_stack *last)
{
    if (last)
        g_array_unref(last->steps);
    g_free(last);
}

void pt_last_stack_begin(struct pt_last_stack *last, const struct pt_trampoline_mark *mark)
{
    last->broken = mark->sp && (last->broken || mark->serial != last->mark.serial + 1);
    if (!mark->sp)
        last->doubted.sp = 0;
    last->mark = *mark;
    last->reached = !mark->sp;
    last->spared = last->diverged = false;
    last->length = 0;
}

static struct step *step_at(const struct pt_last_stack *last, uint32_t index)
{
    return &g_array_index(last->steps, struct step, index);
}

/* How many steps there are up to and with the frame that waits there; 0 if none does. */
static uint32_t length_up_to(const struct pt_last_stack *last, uint64_t pc, uint64_t sp)
{
    for (uint32_t length = last->steps->len; length; length--) {
        const struct pt_last_stack_frame *frame = &step_at(last, length - 1)->frame;

        if (frame->sp > sp)
            break;
        if (frame->sp == sp && frame->runtime_addr == pc - 1)
            return length;
    }
    return 0;
}

static void confirm(struct pt_last_stack *last, uint64_t pc, uint64_t sp)
{
    if (last->doubted.sp == sp && last->doubted.pc == pc)
        last->doubted.sp = 0;
}

enum pt_last_stack_action pt_last_stack_visit(struct pt_last_stack *last, uint64_t pc, uint64_t sp,
                                              uint32_t *context)
{
    if (last->reached || sp < last->mark.sp)
        return PT_LAST_STACK_WALK_ON;
    last->reached = true;
    last->broken |= sp != last->mark.sp || pc != last->mark.pc;
    confirm(last, pc, sp);
    if (last->broken || last->doubted.sp)
        return PT_LAST_STACK_CUT;

    last->length = context ? length_up_to(last, pc, sp) : 0;
    if (!last->length)
        return PT_LAST_STACK_WALK_ON;
    last->spared = true;
    *context = step_at(last, last->length - 1)->frame.context;
    return PT_LAST_STACK_KNOWN;
}

/* Otherwise the last stack is worth more than the part that the walk found. */
static bool takes_walk(const struct pt_last_stack *last)
{
    return last->reached && !last->broken && !last->doubted.sp;
}

void pt_last_stack_add(struct pt_last_stack *last, const struct pt_last_stack_frame *frame)
{
    if (!takes_walk(last) || last->spared) {
        last->spared = false;
        return;
    }
    last->diverged |= last->length == last->steps->len;
    if (last->length == last->steps->len)
        g_array_set_size(last->steps, last->length + 1);

    /* The first frame that differs is still the same activation, which has only moved on. */
    struct step *step = step_at(last, last->length++);
    if (last->diverged)
        step->since = last->totals;
    last->diverged |= step->frame.context != frame->context || step->frame.sp != frame->sp;
    step->frame = *frame;
}

void pt_last_stack_end(struct pt_last_stack *last, uint64_t run_time)
{
    if (takes_walk(last))
        g_array_set_size(last->steps, last->length);
    else if (!last->reached && !last->doubted.sp)
        last->doubted = last->mark;
    last->totals.run_time += run_time;
    last->totals.samples++;
}

bool pt_last_stack_return(struct pt_last_stack *last, const struct pt_return_event *event,
                          struct pt_activation *activation)
{
    uint32_t length = length_up_to(last, event->pc, event->sp);

    confirm(last, event->pc, event->sp);
    if (!length || length == last->steps->len)
        return false;

    const struct step *callee = step_at(last, length);
    *activation = (struct pt_activation){
        .caller = callee[-1].frame.context,
        .context = callee->frame.context,
        .runtime_addr = callee->frame.sp ? callee->frame.runtime_addr : 0,
        .run_time = last->totals.run_time - callee->since.run_time,
        .samples = last->totals.samples - callee->since.samples,
    };
    g_array_set_size(last->steps, length);
    return !last->broken;
}
