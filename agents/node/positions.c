#include "agents/node/positions.h"

#include "src/base/bytes.h"

#define UNKNOWN_BYTECODE (-2)
#define PREFIX_COUNT 4 /* the first bytecodes widen the next one's operands, to 2 or 4 bytes */

static struct pt_bytes cursor_of(GBytes *table)
{
    size_t size = 0;
    const uint8_t *data = table ? g_bytes_get_data(table, &size) : NULL;

    return (struct pt_bytes){data, .size = size};
}

/* The sum of two's complements, so that rubbish cannot overflow. */
static uint64_t take_zigzag(struct pt_bytes *bytes)
{
    uint64_t number = pt_bytes_take_leb128(bytes);

    return number >> 1 ^ -(number & 1);
}

struct pt_v8_position pt_v8_position_unpack(uint64_t packed)
{
    bool is_in_v8_itself = packed & 1;

    return (struct pt_v8_position){is_in_v8_itself ? PT_V8_NOWHERE
                                                   : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
                                   (int32_t)(packed >> 31 & 0xffff) - 1};
}

static uint32_t take_code_step(const struct pt_v8_layout *layout, struct pt_bytes *bytes)
{
    if (layout->at.positions_have_two_flags)
        return pt_bytes_take_leb128(bytes) >> 2;

    /* The sign is a flag, and zigzag coding has put it in the lowest bit. */
    return pt_bytes_take_leb128(bytes) >> 1;
}

struct pt_v8_position pt_v8_position_at(const struct pt_v8_layout *layout, GBytes *table,
                                        int64_t code_offset)
{
    struct pt_bytes bytes = cursor_of(table);
    uint64_t packed = 0;

    for (int64_t at = -1; bytes.size;) {
        at += take_code_step(layout, &bytes);
        if (at > code_offset)
            break;
        packed += take_zigzag(&bytes);
    }
    return pt_v8_position_unpack(packed);
}

/* With its prefix. 0 if there is none at @offset. */
static uint32_t bytecode_size(const struct pt_v8_layout *layout, struct pt_bytes code,
                              uint64_t offset)
{
    const uint8_t *bytes = code.at;
    bool has_prefix = offset < code.size && bytes[offset] < PREFIX_COUNT;
    uint32_t row = has_prefix ? 1 + bytes[offset] % 2 : 0;

    offset += has_prefix;
    if (offset >= code.size || bytes[offset] >= layout->bytecode_count)
        return 0;
    return has_prefix + layout->bytecode_sizes[row * layout->bytecode_count + bytes[offset]];
}

int64_t pt_v8_baseline_bytecode(const struct pt_v8_layout *layout, GBytes *lengths,
                                GBytes *bytecodes, uint64_t code_offset)
{
    struct pt_bytes table = cursor_of(lengths);
    uint64_t end = pt_bytes_take_leb128(&table);

    if (code_offset < end)
        return -1;
    for (uint32_t offset = 0, size; table.size; offset += size) {
        size = bytecode_size(layout, cursor_of(bytecodes), offset);
        end += pt_bytes_take_leb128(&table);
        if (!size)
            break;
        if (code_offset < end)
            return offset;
    }
    return UNKNOWN_BYTECODE;
}
