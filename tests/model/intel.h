/* The parts of an Intel event's code, and the rules that all of Intel's CPUs share. */
#pragma once

#include "tests/model/cpu.h"

#define EVENT_BITS 0xff
#define EVENT_AND_MASK_BITS 0xffff
#define ANY_THREAD_BIT (1 << 21)
#define FLAG_BITS (UINT64_C(0xff000000) | 1 << 23 | ANY_THREAD_BIT | 1 << 18)
#define CODE_BITS (EVENT_AND_MASK_BITS | FLAG_BITS)

int model_intel_configure(struct model_event *event);
