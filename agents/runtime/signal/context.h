/* The few registers of an interrupted thread that the trampoline cares about. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

struct pt_frame_registers {
    uint64_t *pc;
    uint64_t sp;
    uint64_t frame_pointer;
    uint64_t *link; /* NULL where there is none, or where it is not the frame's own */
};

static inline struct pt_frame_registers pt_context_registers(const ucontext_t *context)
{
    const mcontext_t *saved = &context->uc_mcontext;

#if defined(__x86_64__)
    return (struct pt_frame_registers){(uint64_t *)&saved->gregs[REG_RIP], saved->gregs[REG_RSP],
                                       saved->gregs[REG_RBP], NULL};
#elif defined(__aarch64__)
    return (struct pt_frame_registers){(uint64_t *)&saved->pc, saved->sp, saved->regs[29],
                                       (uint64_t *)&saved->regs[30]};
#endif
}

static inline uint64_t pt_context_pc(const ucontext_t *context)
{
    return *pt_context_registers(context).pc;
}
