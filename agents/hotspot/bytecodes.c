#include "agents/hotspot/bytecodes.h"

#include <glib.h>

enum opcode {
    IINC = 132,
    IFEQ = 153,
    GOTO = 167,
    TABLESWITCH = 170,
    LOOKUPSWITCH = 171,
    INVOKEVIRTUAL = 182,
    INVOKEDYNAMIC = 186,
    WIDE = 196,
    IFNULL = 198,
    IFNONNULL = 199,
    GOTO_W = 200,
    /* HotSpot's own. */
    FAST_INVOKEVFINAL = 227,
    FAST_LINEARSWITCH = 228,
    FAST_BINARYSWITCH = 229,
    INVOKEHANDLE = 233,
};

/* By opcode; 0 where it varies or is unknown, as under a breakpoint. Where HotSpot joins two
 * bytecodes it leaves the second in place, so the length is that of the first. */
static const char lengths[] = "1111111111111111232332222211111111111111111111111111112222211111"
                              "1111111111111111111111111111111111111111111111111111111111111111"
                              "1111311111111111111111111333333333333333320011111133333335532311"
                              "3311043355033333333333333333111122230023133312000000000000000000";

/* Signed and big-endian; 0 past the end. */
static int64_t operand(struct pt_jvm_bytecodes code, uint32_t at, unsigned size)
{
    if (at + size > code.size)
        return 0;

    int64_t value = code.bytes[at] - (code.bytes[at] & 0x80 ? 256 : 0);
    for (unsigned i = 1; i < size; i++)
        value = value * 256 + code.bytes[at + i];
    return value;
}

/* The index of the next bytecode, or 0 if that is unknown. */
static uint32_t skip(struct pt_jvm_bytecodes code, uint32_t at)
{
    uint32_t table = (at + 4) & ~3U;
    int64_t next;

    switch (code.bytes[at]) {
    case TABLESWITCH:
        next = table + 16 + 4 * (operand(code, table + 8, 4) - operand(code, table + 4, 4));
        break;
    case LOOKUPSWITCH:
    case FAST_LINEARSWITCH:
    case FAST_BINARYSWITCH:
        next = table + 8 + 8 * operand(code, table + 4, 4);
        break;
    case WIDE:
        next = at + ((uint8_t)operand(code, at + 1, 1) == IINC ? 6 : 4);
        break;
    default:
        next = at + lengths[code.bytes[at]] - '0';
    }
    return next > at && next <= code.size ? next : 0;
}

static bool is_call(uint8_t opcode)
{
    return (opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC) || opcode == FAST_INVOKEVFINAL ||
           opcode == INVOKEHANDLE;
}

bool pt_jvm_bytecodes_may_call(struct pt_jvm_bytecodes code, struct pt_jvm_span span)
{
    for (uint32_t at = 0; at <= span.last && at < code.size;) {
        if (at >= span.first && is_call(code.bytes[at]))
            return true;
        at = skip(code, at);
        if (!at)
            return true;
    }
    return false;
}

/* 0 for what is no branch. */
static int64_t branch_distance(struct pt_jvm_bytecodes code, uint32_t at)
{
    uint8_t opcode = code.bytes[at];

    if ((opcode >= IFEQ && opcode <= GOTO) || opcode == IFNULL || opcode == IFNONNULL)
        return operand(code, at + 1, 2);
    return opcode == GOTO_W ? operand(code, at + 1, 4) : 0;
}

bool pt_jvm_bytecodes_find_loop(struct pt_jvm_bytecodes code, struct pt_jvm_span span,
                                struct pt_jvm_span *loop)
{
    int64_t shortest = INT64_MAX;

    for (uint32_t at = 0; at < code.size; at = skip(code, at) ?: code.size) {
        int64_t length = -branch_distance(code, at);

        if (length > 0 && length < shortest && length <= at && at >= span.last &&
            at - length <= span.first) {
            shortest = length;
            *loop = (struct pt_jvm_span){at - length, at};
        }
    }
    return shortest != INT64_MAX;
}
