/* Tells a spin loop by its instructions, for libraries that have no symbols. Each function takes
 * @size bytes of code, and the offset of an instruction in them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether a short loop runs through both the instruction and a `pause`. */
bool pt_spin_loop_x86_64(const uint8_t *code, size_t size, size_t offset);

/* Whether it is in a short loop that loads from a fixed address, and neither stores nor calls. */
bool pt_spin_loop_aarch64(const uint8_t *code, size_t size, size_t offset);
