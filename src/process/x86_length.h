#pragma once

#include <stddef.h>
#include <stdint.h>

/* The length of the VEX or EVEX instruction at @code; 0 if it is neither, or overruns @size.
 * Capstone 4 lacks much of AVX-512, and decoding must go on from the right byte. */
size_t pt_x86_vector_length(const uint8_t *code, size_t size);
