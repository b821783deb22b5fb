/* AArch64 instructions that more than one reader must know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "src/process/module.h"

/* bl, blr, and the blraa family. */
static inline bool pt_aarch64_is_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

/* 0, which is no instruction, where the code cannot be read. */
static inline uint32_t pt_aarch64_instruction_at(struct pt_module *module, uint64_t elf_addr)
{
    uint32_t instruction = 0;

    return pt_module_read(module, elf_addr, &instruction, sizeof(instruction)) ? instruction : 0;
}
