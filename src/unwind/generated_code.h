/* The step through one piece of code that was generated at run time. */
#pragma once

#include "src/unwind/unwinder.h"

/* What is known of it. It borrows the bytes, and keeps what it learns from them. */
struct pt_generated {
    uint64_t start;
    uint64_t size;
    const uint8_t *bytes;    /* or NULL */
    const uint8_t *eh_frame; /* or NULL. Written as if it followed the code, aligned to 8 bytes */
    uint32_t eh_frame_size;
    bool trampoline; /* it makes a frame of two words, calls, and returns */
    bool tail_calls; /* a jump through a register may be one */

    struct pt_cfi_table *cfi;
    struct pt_return_paths *paths;
};

void pt_generated_deinit(struct pt_generated *code);

/* As pt_unwinder_step, for a @cursor within @code. Tries its unwind data, the frame pointer and its
 * instructions, in that order. */
enum pt_step pt_generated_step(struct pt_generated *code, struct pt_unwinder *unwinder,
                               const struct pt_space *space, struct pt_cursor *cursor);

/* The last of those alone. */
enum pt_step pt_generated_emulate(struct pt_generated *code, struct pt_unwinder *unwinder,
                                  const struct pt_space *space, struct pt_cursor *cursor);

/* Whether its bytes show a call that ends at @return_addr. */
bool pt_generated_has_call(struct pt_generated *code, uint64_t return_addr);
