#include "agents/go/switches.h"

#include <string.h>

#include "agents/go/late_read.h"
#include "src/base/machine.h"

#define NEARBY 128 /* more than a routine lowers the stack pointer by for its call */

#ifdef __x86_64__
#define HAS_LINK_REGISTER false
#define LINK_REGISTER 0
#define SAVED_SYSTEM_SP 0 /* in cgocallback's frame */
#else
#define HAS_LINK_REGISTER true
#define LINK_REGISTER PERF_REG_ARM64_LR
#define SAVED_SYSTEM_SP 16
#define INJECTED_SIZE 16 /* of what a handler pushes to save the link register */
#endif

static bool read_word(const struct pt_go_walk *walk, uint64_t address, uint64_t *word)
{
    return walk->host->read_stack(walk->host, address, word);
}

/* NULL without a snapshot. */
static const struct pt_go_thread *thread_of(struct pt_go_walk *walk, const struct pt_agent_walk *at,
                                            uint64_t g)
{
    if (!walk->has_asked) {
        walk->has_asked = true;
        walk->snapshot = pt_go_capture_snapshot(walk->capture, at, g, walk->room, &walk->is_late);
        walk->system_sp = walk->snapshot ? walk->snapshot->thread.system_sp : 0;
    }
    return walk->snapshot ? &walk->snapshot->thread : NULL;
}

static bool is_on_goroutine(const struct pt_go_walk *walk, uint64_t sp)
{
    return pt_go_stack_at(&walk->snapshot->thread, sp) == PT_GO_GOROUTINE_STACK;
}

static bool is_in_sample(const struct pt_go_walk *walk, uint64_t sp)
{
    const struct pt_go_thread *thread = &walk->snapshot->thread;

    return pt_go_stack_at(thread, sp) == pt_go_stack_at(thread, walk->snapshot->sp);
}

/* Has the walk go on in the copy that holds @sp. */
static bool enter(struct pt_go_walk *walk, uint64_t sp)
{
    const uint8_t *bytes = walk->snapshot->bytes;

    if (is_in_sample(walk, sp)) {
        walk->host->use_stack(walk->host, 0, NULL, 0);
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(walk->snapshot->copies); i++) {
        struct pt_go_range copy = walk->snapshot->copies[i];

        if (pt_go_range_has(copy, sp)) {
            walk->host->use_stack(walk->host, copy.start, bytes, pt_go_range_size(copy));
            walk->is_approximate |= walk->is_late;
            return true;
        }
        bytes += pt_go_range_size(copy);
    }
    return false;
}

static int32_t size_of(const struct pt_go_special_frame *frame)
{
    return pt_go_frame_size(frame->program->table, &frame->special->function,
                            frame->at->pc - frame->at->after_call - frame->bias);
}

static bool read_return_address(const struct pt_go_walk *walk, uint64_t sp, int32_t size,
                                uint64_t *address)
{
    if (HAS_LINK_REGISTER && !size)
        return walk->host->read_register(walk->host, LINK_REGISTER, address);
    return size >= 0 && read_word(walk, sp + PT_GO_RETURN_OFFSET(size), address);
}

/* @sp is what the stack pointer was before the function set it. */
static enum pt_agent_step leave(struct pt_go_walk *walk, const struct pt_go_special_frame *frame,
                                uint64_t sp)
{
    int32_t size = size_of(frame);
    uint64_t address;

    if (!read_return_address(walk, sp, size, &address))
        return PT_AGENT_STUCK;
    walk->host->move_walk(walk->host, address, sp + PT_GO_CALLER_OFFSET(size), 0);
    return PT_AGENT_CALLER;
}

static enum pt_agent_step leave_on_other_stack(struct pt_go_walk *walk,
                                               const struct pt_go_special_frame *frame, uint64_t sp)
{
    return enter(walk, sp) ? leave(walk, frame, sp) : PT_AGENT_STUCK;
}

/* --- Whether a late snapshot is of the same call as the sample, or of one like it --- */

static bool function_at(const struct pt_go_special_frame *frame, uint64_t address,
                        struct pt_go_function *function)
{
    return pt_go_function_at(frame->program->table, address - frame->bias, function);
}

static bool is_code(const struct pt_go_walk *walk, const struct pt_agent_walk *at, uint64_t word)
{
    return walk->host->find_module(walk->host, at->thread->process, word,
                                   &(struct pt_agent_module){0});
}

/* The return address into the switch, and the next one below it, which tells what it runs. */
static bool runs_the_same(const struct pt_go_walk *walk, const struct pt_agent_walk *at)
{
    const struct pt_go_snapshot *late = walk->snapshot;
    const uint8_t *bytes = late->bytes + pt_go_range_size(late->copies[0]);
    uint64_t sampled, found;
    int compared = 0;

    if (!pt_go_range_has(late->copies[1], at->sp - PT_WORD))
        return false;
    for (uint64_t slot = at->sp - PT_WORD;
         compared < 2 && slot >= late->copies[1].start && read_word(walk, slot, &sampled);
         slot -= PT_WORD) {
        if (!is_code(walk, at, sampled))
            continue;
        if (late->copies[1].end - slot < sizeof(found))
            return false;
        memcpy(&found, bytes + (slot - late->copies[1].start), sizeof(found));
        if (found != sampled)
            return false;
        compared++;
    }
    return true;
}

static bool has_switched_alike(const struct pt_go_walk *walk,
                               const struct pt_go_special_frame *frame)
{
    struct pt_go_function saved;

    return function_at(frame, walk->snapshot->thread.goroutine.pc, &saved) &&
           g_str_equal(saved.name, "runtime.systemstack_switch") && runs_the_same(walk, frame->at);
}

/* The call into C that the late copy of the system stack is within, if it shows one, must be the
 * sample's. See read_c_call(). */
static bool is_called_back_alike(const struct pt_go_walk *walk)
{
    const struct pt_go_thread *thread = &walk->snapshot->thread;
    uint64_t words[2];

    for (size_t at = 0; at + sizeof(words) <= pt_go_range_size(walk->snapshot->copies[0]);
         at += PT_WORD) {
        memcpy(words, walk->snapshot->bytes + at, sizeof(words));

        uint64_t sp = thread->goroutine.stack.end - words[HAS_LINK_REGISTER];
        if (words[!HAS_LINK_REGISTER] == thread->goroutine_address && is_on_goroutine(walk, sp))
            return sp == walk->calling_c_at;
    }
    return true;
}

/* --- The roles --- */

/* Called on the system stack, it jumps to its function, and so is in no stack but as a leaf. */
static enum pt_agent_step step_systemstack(struct pt_go_walk *walk,
                                           const struct pt_go_special_frame *frame)
{
    const struct pt_agent_walk *at = frame->at;
    const struct pt_go_thread *thread = thread_of(walk, at, 0);

    if (!thread)
        return PT_AGENT_STUCK;
    if (is_on_goroutine(walk, at->sp))
        return leave(walk, frame, at->sp);
    if (at->sp != walk->system_sp)
        return at->after_call || walk->is_late ? PT_AGENT_STUCK : leave(walk, frame, at->sp);
    if (!is_on_goroutine(walk, thread->goroutine.sp) ||
        (walk->is_late && !has_switched_alike(walk, frame)))
        return PT_AGENT_STUCK;
    return leave_on_other_stack(walk, frame, thread->goroutine.sp);
}

/* A function calls it before it has made its frame. It may also preempt the goroutine, and then the
 * scheduler runs on with another or none. */
static enum pt_agent_step step_morestack(struct pt_go_walk *walk,
                                         const struct pt_go_special_frame *frame)
{
    if (walk->in_scheduler)
        return PT_AGENT_ROOT;

    const struct pt_go_thread *thread = thread_of(walk, frame->at, 0);
    struct pt_go_function caller;
    if (!thread)
        return PT_AGENT_STUCK;
    if (is_on_goroutine(walk, frame->at->sp))
        return leave(walk, frame, frame->at->sp);
    if (!thread->goroutine_address)
        return walk->is_late ? PT_AGENT_STUCK : PT_AGENT_ROOT;

    const struct pt_goroutine *goroutine = &thread->goroutine;
    uint64_t call = goroutine->pc - 1;
    if (!is_on_goroutine(walk, goroutine->sp) || !function_at(frame, call, &caller) ||
        pt_go_frame_size(frame->program->table, &caller, call - frame->bias) ||
        (walk->is_late && !runs_the_same(walk, frame->at)) || !enter(walk, goroutine->sp))
        return PT_AGENT_STUCK;
    walk->host->resume_walk(walk->host, call, goroutine->sp, goroutine->link);
    return PT_AGENT_CALLER;
}

/* It keeps its goroutine and its depth in that one's stack, which a callback may move. If it was on
 * the system stack already, it keeps 0 and its stack pointer. */
static bool read_c_call(const struct pt_go_walk *walk, const struct pt_go_special_frame *frame,
                        uint64_t *g, uint64_t *depth)
{
    uint64_t slots =
        frame->at->sp + (!HAS_LINK_REGISTER && frame->program->table->version < 22 ? 40 : 0);

    return frame->at->after_call && read_word(walk, slots, HAS_LINK_REGISTER ? g : depth) &&
           read_word(walk, slots + PT_WORD, HAS_LINK_REGISTER ? depth : g);
}

static enum pt_agent_step step_asmcgocall(struct pt_go_walk *walk,
                                          const struct pt_go_special_frame *frame)
{
    const struct pt_agent_walk *at = frame->at;
    uint64_t g = 0, depth = 0;
    bool is_calling = read_c_call(walk, frame, &g, &depth);

    if (is_calling && !g && depth - at->sp < NEARBY)
        return leave(walk, frame, depth);

    const struct pt_go_thread *thread = thread_of(walk, at, g);
    if (!thread)
        return PT_AGENT_STUCK;
    if (is_on_goroutine(walk, at->sp))
        return leave(walk, frame, at->sp);

    const struct pt_goroutine *goroutine = &thread->goroutine;
    uint64_t sp = is_calling ? goroutine->stack.end - depth : goroutine->sp;
    bool is_latest = sp == goroutine->sp && goroutine->syscall_sp;
    if (is_calling ? g != thread->goroutine_address
                   : !is_latest || walk->system_sp - at->sp >= NEARBY)
        return PT_AGENT_STUCK;
    if (walk->calling_c_at ? sp != walk->calling_c_at
                           : walk->is_late && !(is_latest && has_switched_alike(walk, frame)))
        return PT_AGENT_STUCK;
    return is_on_goroutine(walk, sp) ? leave_on_other_stack(walk, frame, sp) : PT_AGENT_STUCK;
}

/* It has a frame on each stack. The goroutine's leads to the Go code that called C, past all of the
 * C frames. The other has the former start of the system stack, which it moves down to itself. */
static enum pt_agent_step step_cgocallback(struct pt_go_walk *walk,
                                           const struct pt_go_special_frame *frame)
{
    uint64_t sp = frame->at->sp;

    if (!thread_of(walk, frame->at, 0))
        return PT_AGENT_STUCK;
    if (is_on_goroutine(walk, sp)) {
        bool is_unchecked = walk->is_late && !walk->is_approximate;

        walk->calling_c_at = sp + PT_GO_CALLER_OFFSET(size_of(frame));
        sp = walk->system_sp;
        if ((is_unchecked && !is_called_back_alike(walk)) || !enter(walk, sp))
            return PT_AGENT_STUCK;
    }
    if (sp == walk->system_sp && !read_word(walk, sp + SAVED_SYSTEM_SP, &walk->system_sp))
        return PT_AGENT_STUCK;
    return leave(walk, frame, sp);
}

/* The function's own stack pointer, by a frame pointer that it has set and not changed since. */
static uint64_t sp_by_frame_pointer(const struct pt_go_special_frame *frame)
{
    return frame->at->frame_pointer + PT_WORD - PT_GO_RETURN_OFFSET(size_of(frame));
}

static bool has_only_aligned(const struct pt_go_special_frame *frame)
{
    return frame->at->after_call && sp_by_frame_pointer(frame) - frame->at->sp < NEARBY;
}

/* While it is off its own stack, the m has its caller. A signal's handler may call it again. */
static enum pt_agent_step step_vdso_call(struct pt_go_walk *walk,
                                         const struct pt_go_special_frame *frame)
{
    const struct pt_agent_walk *at = frame->at;

    if (has_only_aligned(frame))
        return leave(walk, frame, sp_by_frame_pointer(frame));

    const struct pt_go_thread *thread = thread_of(walk, at, 0);
    if (!thread)
        return PT_AGENT_STUCK;

    bool has_caller =
        walk->is_late
            ? thread->vdso_sp == sp_by_frame_pointer(frame) + PT_GO_CALLER_OFFSET(size_of(frame))
            : thread->vdso_sp && pt_go_range_has(thread->signal_stack, thread->vdso_sp) ==
                                     pt_go_range_has(thread->signal_stack, at->sp);
    if (!at->after_call && (walk->is_late ? is_on_goroutine(walk, at->sp) : !has_caller))
        return leave(walk, frame, at->sp);
    if (!has_caller || (walk->is_late && is_in_sample(walk, thread->vdso_sp)) ||
        !enter(walk, thread->vdso_sp))
        return PT_AGENT_STUCK;
    walk->host->move_walk(walk->host, thread->vdso_pc, thread->vdso_sp, 0);
    return PT_AGENT_CALLER;
}

/* What looks like its return address is the instruction that the signal interrupted. */
static enum pt_agent_step step_injected(struct pt_go_walk *walk,
                                        const struct pt_go_special_frame *frame)
{
    int32_t size = size_of(frame);
    uint64_t sp = frame->at->sp + PT_GO_CALLER_OFFSET(size);
    uint64_t pc, link = 0;

    if (!read_return_address(walk, frame->at->sp, size, &pc))
        return PT_AGENT_STUCK;
#ifdef INJECTED_SIZE
    if (!read_word(walk, sp, &link))
        return PT_AGENT_STUCK;
    sp += INJECTED_SIZE;
#endif
    walk->host->resume_walk(walk->host, pc, sp, link);
    return PT_AGENT_CALLER;
}

enum pt_agent_step pt_go_step(struct pt_go_walk *walk, const struct pt_go_special_frame *frame)
{
    switch (frame->special->role) {
    case PT_GO_INJECTED:
        return step_injected(walk, frame);
    case PT_GO_RUNS_ON_SYSTEM_STACK:
        return step_systemstack(walk, frame);
    case PT_GO_GROWS_STACK:
        return step_morestack(walk, frame);
    case PT_GO_CALLS_C:
        return step_asmcgocall(walk, frame);
    case PT_GO_CALLED_BY_C:
        return step_cgocallback(walk, frame);
    case PT_GO_CALLS_VDSO:
        return step_vdso_call(walk, frame);
    case PT_GO_ALIGNS_STACK:
        return has_only_aligned(frame) ? leave(walk, frame, sp_by_frame_pointer(frame))
                                       : PT_AGENT_STUCK;
    default:
        return walk->host->step_native(walk->host);
    }
}

enum pt_agent_step pt_go_step_out_of_signal(struct pt_go_walk *walk, const struct pt_agent_walk *at)
{
    if (!thread_of(walk, at, 0) || walk->is_late)
        return PT_AGENT_DECLINED;

    enum pt_agent_step step = walk->host->step_native(walk->host);
    return step != PT_AGENT_CALLER || enter(walk, at->sp) ? step : PT_AGENT_DECLINED;
}
