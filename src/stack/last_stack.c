#include "src/stack/last_stack.h"

#include <glib.h>

struct tally {
    uint64_t run_time;
    uint64_t samples;
};

struct step {
    struct pt_last_stack_frame frame;
    struct tally since; /* the thread's, before a sample first saw this activation */
};

struct pt_last_stack {
    GArray *steps; /* from the root in */
    struct tally tally;

    /* The target sends no pages from above its mark, so each mark rests on the one before. If that
     * was dead, or its sample lost, all are worthless until a sample comes without one. */
    bool broken;
    /* A mark that a walk could not get to. Later ones rest on it, until it proves to be alive. */
    struct pt_trampoline_mark doubted;

    /* Of the walk in progress. */
    struct pt_trampoline_mark mark;
    bool reached;
    bool spared;     /* so its outermost frame is on the trail already */
    bool diverged;   /* from the previous sample's frames */
    uint32_t length; /* of the steps that are known to be its own */
};

struct pt_last_stack *pt_last_stack_create(void)
{
    struct pt_last_stack *trail = g_new0(struct pt_last_stack, 1);

    trail->steps = g_array_new(false, false, sizeof(struct step));
    trail->broken = true;
    return trail;
}

void pt_last_stack_destroy(struct pt_last_stack *trail)
{
    if (trail)
        g_array_unref(trail->steps);
    g_free(trail);
}

void pt_last_stack_begin(struct pt_last_stack *trail, const struct pt_trampoline_mark *mark)
{
    trail->broken = mark->sp && (trail->broken || mark->serial != trail->mark.serial + 1);
    if (!mark->sp)
        trail->doubted.sp = 0;
    trail->mark = *mark;
    trail->reached = !mark->sp;
    trail->spared = trail->diverged = false;
    trail->length = 0;
}

static struct step *step_at(const struct pt_last_stack *trail, uint32_t index)
{
    return &g_array_index(trail->steps, struct step, index);
}

/* How many steps there are up to and with the frame that waits there; 0 if none does. */
static uint32_t length_up_to(const struct pt_last_stack *trail, uint64_t pc, uint64_t sp)
{
    for (uint32_t length = trail->steps->len; length; length--) {
        const struct pt_last_stack_frame *frame = &step_at(trail, length - 1)->frame;

        if (frame->sp > sp)
            break;
        if (frame->sp == sp && frame->runtime_addr == pc - 1)
            return length;
    }
    return 0;
}

static void confirm(struct pt_last_stack *trail, uint64_t pc, uint64_t sp)
{
    if (trail->doubted.sp == sp && trail->doubted.pc == pc)
        trail->doubted.sp = 0;
}

enum pt_last_stack_verdict pt_last_stack_visit(struct pt_last_stack *trail, uint64_t pc,
                                               uint64_t sp, uint32_t *context)
{
    if (trail->reached || sp < trail->mark.sp)
        return PT_LAST_STACK_WALK_ON;
    trail->reached = true;
    trail->broken |= sp != trail->mark.sp || pc != trail->mark.pc;
    confirm(trail, pc, sp);
    if (trail->broken || trail->doubted.sp)
        return PT_LAST_STACK_CUT;

    trail->length = context ? length_up_to(trail, pc, sp) : 0;
    if (!trail->length)
        return PT_LAST_STACK_WALK_ON;
    trail->spared = true;
    *context = step_at(trail, trail->length - 1)->frame.context;
    return PT_LAST_STACK_KNOWN;
}

/* Otherwise the trail is worth more than the stump that the walk found. */
static bool takes_walk(const struct pt_last_stack *trail)
{
    return trail->reached && !trail->broken && !trail->doubted.sp;
}

void pt_last_stack_add(struct pt_last_stack *trail, const struct pt_last_stack_frame *frame)
{
    if (!takes_walk(trail) || trail->spared) {
        trail->spared = false;
        return;
    }
    trail->diverged |= trail->length == trail->steps->len;
    if (trail->length == trail->steps->len)
        g_array_set_size(trail->steps, trail->length + 1);

    /* The first frame that differs is still the same activation, which has only moved on. */
    struct step *step = step_at(trail, trail->length++);
    if (trail->diverged)
        step->since = trail->tally;
    trail->diverged |= step->frame.context != frame->context || step->frame.sp != frame->sp;
    step->frame = *frame;
}

void pt_last_stack_end(struct pt_last_stack *trail, uint64_t run_time)
{
    if (takes_walk(trail))
        g_array_set_size(trail->steps, trail->length);
    else if (!trail->reached && !trail->doubted.sp)
        trail->doubted = trail->mark;
    trail->tally.run_time += run_time;
    trail->tally.samples++;
}

bool pt_last_stack_return(struct pt_last_stack *trail, const struct pt_return_event *event,
                          struct pt_activation *activation)
{
    uint32_t length = length_up_to(trail, event->pc, event->sp);

    confirm(trail, event->pc, event->sp);
    if (!length || length == trail->steps->len)
        return false;

    const struct step *callee = step_at(trail, length);
    *activation = (struct pt_activation){
        .caller = callee[-1].frame.context,
        .context = callee->frame.context,
        .run_time = trail->tally.run_time - callee->since.run_time,
        .samples = trail->tally.samples - callee->since.samples,
    };
    g_array_set_size(trail->steps, length);
    return !trail->broken;
}
