/* Registers and a copy of the stack to frames, one step at a time. */
#pragma once

#include "src/base/event.h"
#include "src/process/space.h"

/* One frame of a walk. A plain value: copy it to try a step without committing to it. */
struct pt_cursor {
    uint64_t pc;
    uint64_t sp;
    bool after_call;               /* pc is a return address, so the frame's code is at pc - 1 */
    struct pt_registers registers; /* those whose value in this frame is known */

    const uint8_t *stack; /* borrowed from the sample */
    uint64_t stack_start; /* runtime address of stack[0] */
    uint64_t stack_size;
};

enum pt_step {
    PT_STEP_CALLER,    /* the cursor is now at the caller */
    PT_STEP_ROOT,      /* this frame is provably the thread's first */
    PT_STEP_PAST_COPY, /* the caller lies beyond the bytes that were copied */
    PT_STEP_STUCK,     /* nothing trustworthy says where the caller is */
};

/* Holds caches. It belongs to one thread, and must be destroyed before the modules that it saw. */
struct pt_unwinder;

struct pt_unwinder *pt_unwinder_create(void);
void pt_unwinder_destroy(struct pt_unwinder *unwinder); /* NULL is fine */

/* The registers that a sample must carry, as perf_event_attr.sample_regs_user. */
uint64_t pt_unwinder_register_mask(void);

/* Puts @cursor on the sample's innermost user frame. False if it lacks the registers for that. */
bool pt_cursor_init(struct pt_cursor *cursor, const struct pt_sample_event *sample);

/* The runtime address that names the cursor's frame. */
static inline uint64_t pt_cursor_code_addr(const struct pt_cursor *cursor)
{
    return cursor->pc - cursor->after_call;
}

/* Moves to the caller. After any other result the cursor is where it was. */
enum pt_step pt_unwinder_step(struct pt_unwinder *unwinder, const struct pt_space *space,
                              struct pt_cursor *cursor);
