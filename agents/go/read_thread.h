/* Reads a thread's g and m, and chooses what to copy of its stacks. It is compiled twice: for BPF,
 * which runs at the sample, and for prof-top, which reads just after. */
#pragma once

#include "agents/go/snapshot.h"

#ifdef __bpf__
struct pt_memory;
#define PT_GO_FETCH(memory, address, bytes, size)                                                  \
    (!bpf_probe_read_user(bytes, size, (const void *)(address)))
#else
#include "agents/lib/memory.h"
#define PT_GO_FETCH pt_memory_read
#endif

#define PT_GO_INLINE static inline __attribute__((always_inline)) /* as the verifier needs */
#define PT_GO_PAGE 4096ULL
#define PT_GO_G_M 48
#define PT_GO_ROOT_FRAMES 256   /* may lie above what the runtime takes for a system stack */
#define PT_GO_LEAST_C_COPY 8192 /* on a thread that C has started, its callers lie there too */

PT_GO_INLINE __u64 pt_go_word(const struct pt_memory *memory, __u64 address)
{
    __u64 word = 0;

    return PT_GO_FETCH(memory, address, &word, sizeof(word)) ? word : 0;
}

PT_GO_INLINE bool pt_go_read_goroutine(const struct pt_memory *memory,
                                       const struct pt_go_layout *layout, __u64 address,
                                       struct pt_goroutine *goroutine)
{
    __u64 g[15];

    if (!PT_GO_FETCH(memory, address, g, sizeof(g)))
        return false;
    goroutine->stack = (struct pt_go_range){g[0], g[1]};
    goroutine->m = g[PT_GO_G_M / 8];
    goroutine->sp = g[7];
    goroutine->pc = g[8];
    goroutine->link = g[11];
    goroutine->syscall_sp = g[13];
    if (layout->is_before_1_25) {
        goroutine->link = g[12];
        goroutine->syscall_sp = g[14];
    }
    return true;
}

/* False unless @m is one, to which its system stack points back. */
PT_GO_INLINE bool pt_go_read_thread(const struct pt_memory *memory,
                                    const struct pt_go_layout *layout, __u64 m,
                                    struct pt_go_thread *thread)
{
    __u64 words[15]; /* from m.gsignal to m.curg */
    struct pt_goroutine system;

    *thread = (struct pt_go_thread){.m = m};
    if (!m || !pt_go_read_goroutine(memory, layout, pt_go_word(memory, m), &system) ||
        system.m != m ||
        !PT_GO_FETCH(memory, m + (layout->is_before_1_25 ? 80 : 72), words, sizeof(words)) ||
        !PT_GO_FETCH(memory, m + layout->vdso_sp, &thread->vdso_sp, 2 * sizeof(__u64)))
        return false;
    thread->system_stack = system.stack;
    thread->system_sp = system.sp;
    if (words[0] && !PT_GO_FETCH(memory, words[0], &thread->signal_stack, 2 * sizeof(__u64)))
        return false;
    thread->goroutine_address = words[14];
    return !thread->goroutine_address ||
           pt_go_read_goroutine(memory, layout, thread->goroutine_address, &thread->goroutine);
}

/* Whether it is the thread that has @sp. */
PT_GO_INLINE bool pt_go_thread_has(const struct pt_go_thread *thread, __u64 sp)
{
    return pt_go_stack_at(thread, sp) != PT_GO_SYSTEM_STACK ||
           pt_go_range_has(thread->system_stack, sp);
}

PT_GO_INLINE bool pt_go_is_readable(const struct pt_memory *memory, __u64 address)
{
    __u8 byte;

    return PT_GO_FETCH(memory, address, &byte, 1);
}

/* For a stack whose depth is unknown. BPF cannot read a page that has never been used. */
PT_GO_INLINE struct pt_go_range pt_go_top_of(const struct pt_memory *memory, __u64 lowest,
                                             __u64 end)
{
    __u64 start = (end - 1) & -PT_GO_PAGE;

    for (__u32 i = 1; i < PT_GO_COPY_SIZE / 2 / PT_GO_PAGE; i++) {
        if (start <= lowest || !pt_go_is_readable(memory, start - 1))
            break;
        start -= PT_GO_PAGE;
    }
    return (struct pt_go_range){start > lowest ? start : lowest, end};
}

PT_GO_INLINE struct pt_go_range pt_go_frames_of_c(const struct pt_memory *memory,
                                                  const struct pt_go_layout *layout,
                                                  const struct pt_go_thread *thread)
{
    __u64 start = thread->system_sp, end = (start & -PT_GO_PAGE) + PT_GO_PAGE;
    struct pt_go_range crosscall = {layout->crosscall_start, layout->crosscall_end};

    if (!crosscall.start ||
        !pt_go_range_has(crosscall, pt_go_word(memory, start + layout->callback_return)))
        return (struct pt_go_range){0};
    for (__u32 i = 1; i < PT_GO_COPY_SIZE / PT_GO_PAGE; i++) {
        if ((end >= thread->system_stack.end && end >= start + PT_GO_LEAST_C_COPY) ||
            !pt_go_is_readable(memory, end))
            break;
        end += PT_GO_PAGE;
    }
    return (struct pt_go_range){start, end};
}

/* A call into the vDSO saves no registers in the g. */
PT_GO_INLINE struct pt_go_range pt_go_frames_of_goroutine(const struct pt_go_thread *thread)
{
    struct pt_go_range stack = thread->goroutine.stack;
    __u64 sp = pt_go_range_has(stack, thread->vdso_sp) ? thread->vdso_sp : thread->goroutine.sp;

    if (!pt_go_range_has(stack, sp))
        return (struct pt_go_range){0};
    return (struct pt_go_range){sp, stack.end - sp < PT_GO_COPY_SIZE ? stack.end
                                                                     : sp + PT_GO_COPY_SIZE};
}

/* There is a second copy only beside a first of at most half the space. */
PT_GO_INLINE void pt_go_choose_copies(const struct pt_memory *memory,
                                      const struct pt_go_layout *layout,
                                      struct pt_go_snapshot *snapshot)
{
    const struct pt_go_thread *thread = &snapshot->thread;
    enum pt_go_stack sampled = pt_go_stack_at(thread, snapshot->sp);
    struct pt_go_range system = thread->system_stack, goroutine = thread->goroutine.stack;

    snapshot->copies[0] = snapshot->copies[1] = (struct pt_go_range){0};
    if (sampled == PT_GO_GOROUTINE_STACK) {
        snapshot->copies[0] = pt_go_frames_of_c(memory, layout, thread);
    } else if (sampled == PT_GO_SYSTEM_STACK) {
        snapshot->copies[0] = pt_go_frames_of_goroutine(thread);
    } else {
        if (pt_go_is_readable(memory, system.end + PT_GO_ROOT_FRAMES - 1))
            system.end += PT_GO_ROOT_FRAMES;
        snapshot->copies[0] = pt_go_top_of(memory, system.start, system.end);
        if (thread->goroutine_address)
            snapshot->copies[1] = pt_go_top_of(memory, goroutine.start, goroutine.end);
    }
}
