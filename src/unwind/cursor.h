/* One frame of a walk, and what it takes to move it by hand on any architecture. */
#pragma once

#include <glib.h>
#include <string.h>

#include "src/base/event.h"

/* A plain value: copy it to try a step without committing to it. */
struct pt_cursor {
    uint64_t pc;
    uint64_t sp;
    bool after_call;               /* pc is a return address, so the frame's code is at pc - 1 */
    struct pt_registers registers; /* the others whose value in this frame is known */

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

/* Puts @cursor on the sample's innermost user frame. False if it lacks the registers for that. */
bool pt_cursor_init(struct pt_cursor *cursor, const struct pt_sample_event *sample);

/* The runtime address that names the cursor's frame. */
static inline uint64_t pt_cursor_code_addr(const struct pt_cursor *cursor)
{
    return cursor->pc - cursor->after_call;
}

static inline uint64_t pt_cursor_word_size(const struct pt_cursor *cursor)
{
    return cursor->registers.is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* False unless the whole word at @runtime_addr is in the copy. */
static inline bool pt_cursor_read(const struct pt_cursor *cursor, uint64_t runtime_addr,
                                  uint64_t *word)
{
    uint64_t offset = runtime_addr - cursor->stack_start;

    if (offset >= cursor->stack_size || cursor->stack_size - offset < pt_cursor_word_size(cursor))
        return false;
    if (G_UNLIKELY(cursor->registers.is_32_bit)) {
        *word = 0;
        memcpy(word, cursor->stack + offset, sizeof(uint32_t));
    } else {
        memcpy(word, cursor->stack + offset, sizeof(*word));
    }
    return true;
}

/* These are false where the value is unknown. x86-64 has no link register. */
bool pt_cursor_frame_pointer(const struct pt_cursor *cursor, uint64_t *value);
bool pt_cursor_link_register(const struct pt_cursor *cursor, uint64_t *return_addr);

void pt_cursor_set_frame_pointer(struct pt_cursor *cursor, uint64_t value);

/* Moves to a caller that was found by other means, and forgets every other register. It checks
 * nothing: a walk ends only if each such move raises the stack pointer. */
void pt_cursor_move(struct pt_cursor *cursor, uint64_t return_addr, uint64_t sp);
