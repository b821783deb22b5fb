/* Takes the calling thread's registers and stack bytes, to be unwound outside. All of it is
 * async-signal-safe and leaves errno alone. It cannot fault, provided that pt_stack_forget() is
 * called whenever the program may have protected a page that was probed. */
#pragma once

#include <ucontext.h>

#include "src/base/event.h"
#include "src/base/machine.h"

/* The registers of the code that a signal interrupted. */
void pt_registers_from_context(const ucontext_t *context, struct pt_registers *registers);

struct pt_stack_extent {
    uint64_t start;
    uint32_t size;
    bool own; /* the stack that the thread was born with, and not a coroutine's or a handler's */
};

/* From @sp to the stack's root, but at most @limit bytes. Where a stack that is not the thread's
 * own ends is unknown, so it gets at most 64 KiB. */
struct pt_stack_extent pt_stack_measure(uint64_t sp, uint32_t limit);

/* Whether pt_stack_measure() has learnt, for the calling thread, if these bytes can be read. */
bool pt_stack_has_probed(uint64_t start, uint64_t size);
void pt_stack_forget(void);

/* Returns how many bytes could be copied: all of them, if the stack is the thread's own. */
uint32_t pt_stack_copy(const struct pt_stack_extent *extent, void *copy);
