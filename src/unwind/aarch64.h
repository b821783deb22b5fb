/* AArch64 instructions that more than one reader must know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* bl, blr, and the blraa family. */
static inline bool pt_aarch64_is_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}
