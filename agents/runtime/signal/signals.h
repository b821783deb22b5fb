/* Shares the sample signal with the program, which goes on as if the signal were all its own. */
#pragma once

#include <stdint.h>

void pt_signals_start(void);

/* The one that brings the calling thread's samples, or 0 if the program has need of them all. */
int pt_signals_number(void);

/* With every signal blocked: turns the mask that the program wants into the one to be set. */
uint64_t pt_signals_admit(uint64_t mask);

/* What the calling thread has blocked as far as the program knows, but not in truth. */
uint64_t pt_signals_kept_open(void);
