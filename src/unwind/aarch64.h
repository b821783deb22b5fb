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

static inline int32_t pt_aarch64_signed_field(uint32_t instruction, int low_bit, int width)
{
    return (int32_t)(instruction << (32 - low_bit - width)) >> (32 - width);
}

/* How far a conditional branch goes; 0 for any other instruction. */
static inline int32_t pt_aarch64_conditional_distance(uint32_t instruction)
{
    if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
        return 4 * pt_aarch64_signed_field(instruction, 5, 19); /* b.cond, cbz, cbnz */
    if ((instruction & 0x7e000000) == 0x36000000)
        return 4 * pt_aarch64_signed_field(instruction, 5, 14); /* tbz, tbnz */
    return 0;
}

static inline bool pt_aarch64_is_jump(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x14000000; /* b */
}

/* Of b and bl. */
static inline int64_t pt_aarch64_branch_distance(uint32_t instruction)
{
    return 4 * (int64_t)pt_aarch64_signed_field(instruction, 0, 26);
}

/* What an adrp at @pc gives. */
static inline uint64_t pt_aarch64_page_of(uint32_t instruction, uint64_t pc)
{
    int64_t pages =
        4 * (int64_t)pt_aarch64_signed_field(instruction, 5, 19) + (instruction >> 29 & 3);

    return (pc & ~UINT64_C(0xfff)) + (uint64_t)(pages * 0x1000);
}

/* What an add or a sub with an immediate adds. */
static inline int32_t pt_aarch64_addend(uint32_t instruction)
{
    int32_t amount = (int32_t)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0);

    return instruction >> 30 & 1 ? -amount : amount;
}

/* In these three forms a result in register 31 goes to the stack pointer, and elsewhere nowhere. */
static inline bool pt_aarch64_may_write_sp(uint32_t instruction)
{
    bool add_immediate = (instruction & 0x3f000000) == 0x11000000;
    bool add_extended = (instruction & 0x3f200000) == 0x0b200000;
    bool logical = (instruction & 0x1f800000) == 0x12000000 && (instruction >> 29 & 3) != 3;

    return add_immediate || add_extended || logical;
}

struct pt_aarch64_access {
    uint8_t first;
    uint8_t second; /* of a pair */
    uint8_t base;
    bool is_pair;
    bool writes_back;
    /* It moves whole general registers at a fixed distance from the base. Only then are the rest
     * known. */
    bool of_words;
    bool loads;
    int32_t offset;   /* of the first word */
    int32_t distance; /* that is written back */
};

/* For a load or a store. */
static inline struct pt_aarch64_access pt_aarch64_access_of(uint32_t instruction)
{
    enum {
        POST_INDEX = 1,
        PRE_INDEX = 3
    };
    bool pair = (instruction & 0x38000000) == 0x28000000;
    bool unscaled = (instruction & 0x3b200000) == 0x38000000;
    unsigned mode = pair ? instruction >> 23 & 3 : unscaled ? instruction >> 10 & 3 : 0;
    struct pt_aarch64_access access = {.first = instruction & 31,
                                       .second = instruction >> 10 & 31,
                                       .base = instruction >> 5 & 31,
                                       .is_pair = pair,
                                       .writes_back = mode == POST_INDEX || mode == PRE_INDEX,
                                       .of_words = true,
                                       .loads = instruction >> 22 & 1};

    if ((instruction & 0xfe000000) == 0xa8000000) /* ldp, stp */
        access.distance = 8 * pt_aarch64_signed_field(instruction, 15, 7);
    else if ((instruction & 0xffa00000) == 0xf8000000) /* ldr, str, unscaled */
        access.distance = pt_aarch64_signed_field(instruction, 12, 9);
    else if ((instruction & 0xff800000) == 0xf9000000) /* ldr, str, scaled */
        access.distance = 8 * (int32_t)(instruction >> 10 & 0xfff);
    else
        access.of_words = false;
    access.offset = mode == POST_INDEX ? 0 : access.distance;
    return access;
}
