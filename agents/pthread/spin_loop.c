#include "agents/pthread/spin_loop.h"

#include <glib.h>

#define LONGEST_LOOP 40 /* bytes */

static bool is_short_jump(uint8_t opcode)
{
    return opcode == 0xeb || (opcode & 0xf0) == 0x70;
}

bool pt_spin_loop_x86_64(const uint8_t *code, size_t size, size_t offset)
{
    for (size_t jump = offset; jump + 2 <= size && jump < offset + LONGEST_LOOP; jump++) {
        int length = -(int8_t)code[jump + 1];
        size_t end = jump + 2;

        if (is_short_jump(code[jump]) && length > 0 && length <= LONGEST_LOOP &&
            (size_t)length <= end && end - length <= offset &&
            memmem(code + end - length, length, "\xf3\x90", 2))
            return true;
    }
    return false;
}

static uint32_t instruction_at(const uint8_t *code, size_t offset)
{
    uint32_t word;

    memcpy(&word, code + offset, sizeof(word));
    return GUINT32_FROM_LE(word);
}

/* In bytes; 0 for what is no plain branch. */
static int64_t branch_distance(uint32_t word)
{
    if ((word & 0xfc000000) == 0x14000000) /* b */
        return (int64_t)((int32_t)(word << 6) >> 6) * 4;
    if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return (int64_t)((int32_t)(word << 8) >> 13) * 4;
    if ((word & 0x7e000000) == 0x36000000) /* tbz */
        return (int64_t)((int32_t)(word << 13) >> 18) * 4;
    return 0;
}

/* A search through memory has a load too, but moves its address. */
static bool only_watches(const uint8_t *code, size_t start, size_t end)
{
    uint32_t bases = 0, written = 0; /* a bit per register */

    for (size_t at = start; at < end; at += 4) {
        uint32_t word = instruction_at(code, at);
        bool plain_load = (word & 0x3fc00000) == 0x39400000 || (word & 0x3ffffc00) == 0x08dffc00;
        bool calls = (word & 0xfc000000) == 0x94000000 || (word & 0xfe000000) == 0xd6000000;

        if (calls || (!plain_load && (word & 0x0a000000) == 0x08000000))
            return false;
        if (plain_load)
            bases |= UINT32_C(1) << (word >> 5 & 31);
        if (!branch_distance(word))
            written |= UINT32_C(1) << (word & 31);
    }
    return bases && !(bases & written);
}

bool pt_spin_loop_aarch64(const uint8_t *code, size_t size, size_t offset)
{
    for (size_t at = offset; at + 4 <= size && at < offset + LONGEST_LOOP; at += 4) {
        int64_t back = -branch_distance(instruction_at(code, at));

        if (back > 0 && back < LONGEST_LOOP && (size_t)back <= at && at - back <= offset &&
            only_watches(code, at - back, at))
            return true;
    }
    return false;
}
