/* Shares the sample signal with the program, which goes on as if the signal were all its own. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

void pt_signals_start(void);

/* Whether the program has a handler for it, so that it may have reason to block it. */
bool pt_signals_are_shared(void);

/* Both are async-signal-safe. They reach the signals that libc keeps to itself, so not even a
 * cancellation comes in between. The mask changes within this library's code, where a sample that
 * was held up is known for what it is. */
uint64_t pt_signals_block_all(void);
void pt_signals_set_mask(uint64_t mask);

static inline uint64_t pt_signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}
