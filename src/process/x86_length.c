#include "src/process/x86_length.h"

#include <stdbool.h>
#include <string.h>

enum {
    VEX2 = 0xc5,
    VEX3 = 0xc4,
    EVEX = 0x62
};
enum {
    MAP_0F = 1,
    MAP_0F3A = 3
};
#define VZERO 0x77 /* the one opcode without operands */
#define LONGEST 15

/* The ModRM byte, with the SIB byte and displacement that it calls for. */
static size_t operand_length(const uint8_t *modrm)
{
    unsigned mode = modrm[0] >> 6;
    bool has_sib = (modrm[0] & 7) == 4;
    unsigned base = modrm[has_sib] & 7;

    if (mode == 3)
        return 1;
    if (mode == 1)
        return 2 + has_sib;
    return 1 + has_sib + (mode == 2 || base == 5 ? 4 : 0);
}

/* In the 0F map, only the shuffles, shifts, compares, inserts and extracts take a byte. */
static bool has_immediate(unsigned map, uint8_t opcode)
{
    if (map == MAP_0F)
        return (opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
               (opcode >= 0xc4 && opcode <= 0xc6);
    return map == MAP_0F3A;
}

size_t pt_x86_vector_length(const uint8_t *code, size_t size)
{
    uint8_t bytes[LONGEST] = {0};

    memcpy(bytes, code, size < LONGEST ? size : LONGEST);
    if (bytes[0] != VEX2 && bytes[0] != VEX3 && bytes[0] != EVEX)
        return 0;

    size_t prefix = bytes[0] == VEX2 ? 2 : bytes[0] == VEX3 ? 3 : 4;
    unsigned map = bytes[0] == VEX2 ? MAP_0F : bytes[1] & (bytes[0] == VEX3 ? 0x1f : 7);
    uint8_t opcode = bytes[prefix];
    size_t length = prefix + 1;

    /* EVEX map 4 holds APX's integer instructions, whose immediates vary. */
    if (!map || map == 4 || map > 6)
        return 0;
    if (map != MAP_0F || opcode != VZERO)
        length += operand_length(&bytes[length]) + has_immediate(map, opcode);
    return length <= size ? length : 0;
}
