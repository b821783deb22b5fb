/* The engine's hash, since it may link no library that has one. */
#pragma once

#include <stdint.h>

/* For any one @word it is a permutation of @state, and the other way round. */
static inline uint64_t pt_mix(uint64_t state, uint64_t word)
{
    uint64_t product = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);

    return (product ^ product >> 32) + UINT64_C(0x2545f4914f6cdd1d);
}
