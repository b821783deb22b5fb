/* What can be told of an x86-64 instruction without Capstone: its length, and where it leads. */
#include "src/process/x86_decoder.h"

#include <glib.h>

#define VEX2 0xc5
#define VEX3 0xc4
#define EVEX 0x62
#define MAP_0F 1
#define MAP_0F3A 3
#define VZERO 0x77 /* the one opcode without operands */

#define REX_W 0x48
#define OPERAND_SIZE 0x66
#define ADDRESS_SIZE 0x67
#define ESCAPE 0x0f

/* What follows each opcode, and each after the escape:
 *   .  nothing         b  1 byte             m  an operand             p  it is a prefix
 *   w  2 bytes         z  2 or 4 bytes       M  an operand, and as b   x  it is no instruction
 *   e  3 bytes         v  2, 4 or 8 bytes    Z  an operand, and as z
 *   a  an address      g  as M or Z if it is a test, else as m */
static const char forms[] = "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxxmmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx"
                            "pppppppppppppppp................xxxmppppzZbM....bbbbbbbbbbbbbbbb"
                            "MZxMmmmmmmmmmmmm..........x.....aaaa....bz......bbbbbbbbvvvvvvvv"
                            "MMw.xxMZe.w..bx.mmmmxxx.mmmmmmmmbbbbbbbbzzxb....pxpp..gg......mm";
static const char escaped_forms[] =
    "mmmmx.....xxxm.xmmmmmmmmmmmmmmmmmmmmxxxxmmmmmmmm......x.mxMxxxxx"
    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmMMMMmmm.mmxxmmmm"
    "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm...mMmxx...mMmmmmmmmmmmmmxMmmmmm"
    "mmMmMMMm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";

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
    uint8_t bytes[PT_X86_LONGEST_INSTRUCTION] = {0};

    memcpy(bytes, code, MIN(size, sizeof(bytes)));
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

bool pt_x86_ends_with_indirect_call(const uint8_t *end, size_t size)
{
    for (size_t length = 2; length <= MIN(size, PT_X86_LONGEST_CALL); length++) {
        const uint8_t *call = end - length;
        const uint8_t operand[] = {call[1], length > 2 ? call[2] : 0};

        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 && 1 + operand_length(operand) == length)
            return true;
    }
    return false;
}

bool pt_x86_ends_with_call(const uint8_t *end, size_t size)
{
    return (size >= PT_X86_DIRECT_CALL_SIZE &&
            end[-PT_X86_DIRECT_CALL_SIZE] == PT_X86_DIRECT_CALL) ||
           pt_x86_ends_with_indirect_call(end, size);
}

struct x86_opcode {
    unsigned number; /* from 0x100 after the escape */
    char form;
    const uint8_t *rest;
    bool is_short, is_wide, has_short_address;
};

static struct x86_opcode read_opcode(const uint8_t *bytes)
{
    struct x86_opcode opcode = {0};

    for (int i = 0; i < PT_X86_LONGEST_INSTRUCTION && forms[*bytes] == 'p'; i++, bytes++) {
        opcode.is_short |= *bytes == OPERAND_SIZE;
        opcode.has_short_address |= *bytes == ADDRESS_SIZE;
        opcode.is_wide = (*bytes & 0xf8) == REX_W;
    }
    if (*bytes == ESCAPE) {
        opcode.number = 0x100 + bytes[1];
        opcode.form = escaped_forms[bytes[1]];
        opcode.rest = bytes + 2 + (bytes[1] == 0x38 || bytes[1] == 0x3a);
    } else {
        opcode.number = *bytes;
        opcode.form = forms[*bytes];
        opcode.rest = bytes + 1;
    }
    return opcode;
}

static size_t rest_length(const struct x86_opcode *opcode)
{
    size_t full = opcode->is_short && !opcode->is_wide ? 2 : 4;

    switch (opcode->form) {
    case 'b':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
        return full;
    case 'v':
        return opcode->is_wide ? 8 : full;
    case 'a':
        return opcode->has_short_address ? 4 : 8;
    case 'm':
        return operand_length(opcode->rest);
    case 'M':
        return operand_length(opcode->rest) + 1;
    case 'Z':
        return operand_length(opcode->rest) + full;
    case 'g':
        return operand_length(opcode->rest) +
               (*opcode->rest & 0x30 ? 0 : (opcode->number & 1 ? full : 1));
    default:
        return 0;
    }
}

static enum pt_x86_action flow_of(const struct x86_opcode *opcode)
{
    unsigned extension = *opcode->rest >> 3 & 7;

    switch (opcode->number) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case 0x180 ... 0x18f:
        return PT_X86_BRANCH;
    case 0xe9:
    case 0xeb:
        return PT_X86_JUMP;
    case PT_X86_DIRECT_CALL:
        return PT_X86_CALL;
    case 0xc2:
    case 0xc3:
        return PT_X86_RETURN;
    case 0xcc:
    case 0xf4:
        return PT_X86_TRAP;
    case 0xff:
        return extension / 2 == 1   ? PT_X86_CALL
               : extension / 2 == 2 ? PT_X86_JUMP_INDIRECT
                                    : PT_X86_OTHER;
    default:
        return PT_X86_OTHER;
    }
}

/* True also for some that only read them, or that name r12 or r13. */
static bool may_write_frame_registers(const struct x86_opcode *opcode)
{
    uint8_t modrm = *opcode->rest;

    switch (opcode->number) {
    case 0x50 ... 0x5f: /* these push or pop */
    case 0x68:
    case 0x6a:
    case 0x8f:
    case 0x9c ... 0x9d:
    case 0xc8 ... 0xc9:
    case 0x1a0 ... 0x1a1:
    case 0x1a8 ... 0x1a9:
        return true;
    case 0x90 ... 0x97: /* these have a register in the opcode */
    case 0xb0 ... 0xbf:
    case 0x1c8 ... 0x1cf:
        return (opcode->number & 6) == 4;
    case 0xff:
        return (modrm & 0x38) == 0x30 || (modrm & 0xc6) == 0xc4;
    case 0x80 ... 0x83: /* these have an operation in place of a register */
    case 0xc0 ... 0xc1:
    case 0xd0 ... 0xd3:
    case 0xf6 ... 0xf7:
        return (modrm & 0xc6) == 0xc4;
    default:
        return strchr("mMZ", opcode->form) && ((modrm & 0x30) == 0x20 || (modrm & 0xc6) == 0xc4);
    }
}

struct pt_x86_instruction pt_x86_decode_flow(const uint8_t *code, size_t size, uint64_t address)
{
    struct pt_x86_instruction result = {.target = PT_X86_NONE, .source = PT_X86_NONE};
    uint8_t padded[2 * PT_X86_LONGEST_INSTRUCTION];

    if (size < sizeof(padded))
        code = memcpy(memset(padded, 0, sizeof(padded)), code, size);

    struct x86_opcode opcode = read_opcode(code);
    size_t length = opcode.form == 'x' || opcode.form == 'p'
                        ? pt_x86_vector_length(code, size)
                        : (size_t)(opcode.rest - code) + rest_length(&opcode);
    if (!length || length > MIN(size, PT_X86_LONGEST_INSTRUCTION)) {
        result.action = PT_X86_TRAP;
        return result;
    }
    result.length = length;
    result.action = flow_of(&opcode);
    result.clobbers = (1U << PT_X86_NONE) - 1;
    if (!may_write_frame_registers(&opcode))
        result.clobbers &= ~PT_X86_FRAME_REGISTERS;
    if (result.action != PT_X86_OTHER && (opcode.form == 'b' || opcode.form == 'z')) {
        int32_t far;

        memcpy(&far, opcode.rest, sizeof(far));
        result.number = address + length + (opcode.form == 'z' ? far : (int8_t)*opcode.rest);
    }
    return result;
}
