#include "agents/runtime/signal/sampling.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/runtime/signal/mappings.h"
#include "agents/runtime/signal/other_stack.h"
#include "agents/runtime/signal/trampoline.h"
#include "src/base/clock.h"

#define PAGE ((uint64_t)PT_STACK_PAGE_SIZE)
#define LEAST_TRUST 16

static void (*_Atomic sample_hook)(uint64_t time);

void prof_top_on_sample(void (*hook)(uint64_t time))
{
    sample_hook = hook;
}

static bool drop(void)
{
    pt_channel_count_drops(&pt_signal_engine.channel, 1);
    return false;
}

/* A jump that nothing saw can leave a dead mark, and prof-top then cuts the stacks. So now and then
 * the whole stack is looked at: seldom enough to cost each sample one page, at any depth. */
static struct pt_trampoline_mark choose_mark(const struct pt_sampled_thread *thread,
                                             const ucontext_t *context)
{
    struct pt_trampoline_mark mark =
        pt_trampoline_find_mark(context); /* which also notices jumps */

    return thread->trust ? mark : (struct pt_trampoline_mark){0};
}

static bool send_own_stack(struct pt_sampled_thread *thread, const ucontext_t *context,
                           const struct pt_stack_extent *stack, struct pt_signal_sample *sample)
{
    sample->top = (stack->start + stack->size + PAGE - 1) & -PAGE;
    sample->mark = choose_mark(thread, context);
    if (!pt_pages_send(&thread->pages, stack->start, sample->mark.sp ?: sample->top, sample->top))
        return false;
    sample->digest = thread->pages.digest;
    thread->trust = sample->mark.sp ? thread->trust - 1 : LEAST_TRUST + thread->pages.count;
    return true;
}

static bool send_record(const struct pt_signal_sample *sample, const struct pt_registers *registers,
                        const void *copy, uint32_t copy_size)
{
    uint32_t size = sizeof(*sample) + sample->value_count * sizeof(*sample->values);
    struct pt_channel_message message = {.time = pt_now(),
                                         .pid = pt_signal_engine.pid,
                                         .tid = pt_signal_tid,
                                         .size = size + copy_size,
                                         .registers = registers};
    void (*hook)(uint64_t time) = sample_hook;
    struct pt_channel_draft draft;

    if (hook)
        hook(message.time);
    if (!pt_channel_begin(&pt_signal_engine.channel, &message, &draft))
        return false;
    memcpy(mempcpy(draft.bytes, sample, size), copy, copy_size);
    pt_channel_commit(&draft);
    return true;
}

static bool send_sample(struct pt_sampled_thread *thread, const ucontext_t *context,
                        const struct pt_registers *registers, struct pt_signal_sample *sample)
{
    struct pt_stack_extent stack = pt_stack_measure(registers->value[PT_REGISTER_SP], UINT32_MAX);
    uint32_t copy_size = 0;

    sample->kind = PT_SIGNAL_SAMPLE;
    sample->ip = sample->ip ?: registers->value[PT_REGISTER_PC];
    if (!pt_mappings_cover_pc(registers->value[PT_REGISTER_PC]))
        return drop();

    if (stack.own && stack.size <= (PT_MAX_DEEP_PAGES - 1) * PAGE) {
        if (!send_own_stack(thread, context, &stack, sample))
            return false;
        sample->mark.serial = pt_trampoline_is_on() ? ++thread->serial : 0;
    } else {
        stack = pt_stack_measure(stack.start, sizeof(thread->foreign_stack));
        copy_size = pt_stack_copy(&stack, thread->foreign_stack);
        pt_trampoline_restore(thread->foreign_stack, copy_size / sizeof(uint64_t));
        if (!pt_mappings_cover_words(thread->foreign_stack, copy_size / sizeof(uint64_t)))
            return drop();
    }
    if (send_record(sample, registers, thread->foreign_stack, copy_size))
        return true;
    thread->trust = 0; /* prof-top believes no mark after a gap */
    return false;
}

/* Any thread may rename this one, in several ways, so only asking tells. */
static void tell_of_new_name(struct pt_sampled_thread *thread)
{
    struct pt_signal_task record = {.kind = PT_SIGNAL_NAME};

    if (!prctl(PR_GET_NAME, record.name) &&
        memcmp(record.name, thread->name, sizeof(record.name)) != 0 &&
        pt_signal_send(&record, sizeof(record)))
        memcpy(thread->name, record.name, sizeof(record.name));
}

static void take_samples(struct pt_sampled_thread *thread, ucontext_t *context)
{
    struct pt_registers registers;
    union pt_signal_sample_room overflow;
    bool sent = false;

    pt_trampoline_finish_return(context);
    pt_registers_from_context(context, &registers);
    pt_trampoline_restore(registers.value, PT_MAX_REGISTERS);

    /* There the trampoline may be half moved, and the work is none of the program's. */
    bool unsafe = pt_signal_is_own_code(pt_context_pc(context));
    uint64_t sp = unsafe ? 0 : registers.value[PT_REGISTER_SP];
    for (unsigned next = 0; pt_counters_take(&thread->counters, sp, &next, &overflow);) {
        if (unsafe)
            pt_signal_send(&(uint32_t){PT_SIGNAL_UNSAFE}, sizeof(uint32_t));
        else
            sent = send_sample(thread, context, &registers, &overflow.sample);
    }
    if (sent)
        pt_trampoline_place(context);
}

static void serve(ucontext_t *context)
{
    struct pt_sampled_thread *thread = pt_sampled_thread;

    if (pt_channel_is_gone(&pt_signal_engine.channel)) {
        pt_counters_stop(&thread->counters);
    } else {
        tell_of_new_name(thread);
        take_samples(thread, context);
        pt_counters_skip(&thread->counters);
    }
}

/* The program may have put a small alternate stack of its own in the place of ours. */
void pt_sampling_interrupt(ucontext_t *context)
{
    struct pt_sampled_thread *thread = pt_sampled_thread;
    int saved_errno = errno;

    if (!thread || thread->busy)
        return;
    thread->busy = true;
    if ((uint64_t)&saved_errno - (uint64_t)thread->handler_stack < sizeof(thread->handler_stack))
        serve(context);
    else
        pt_call_on_stack(context, serve, thread->handler_stack + sizeof(thread->handler_stack));
    thread->busy = false;
    errno = saved_errno;
}

/* A program may put a guard page into its own stack, which the handler would then read. Allocators
 * call this too early for dlsym(). */
PT_EXPORTED int mprotect(void *addr, size_t len, int prot)
{
    if (!pt_stack_has_probed((uint64_t)addr, len))
        return (int)syscall(SYS_mprotect, addr, len, prot);

    uint64_t mask = pt_signals_block_all();
    int result = (int)syscall(SYS_mprotect, addr, len, prot);
    pt_stack_forget();
    pt_signals_set_mask(mask);
    return result;
}
