#include "agents/hotspot/stream.h"

#define FIRST_WITHOUT_ZEROS 20
#define LONGEST_NUMBER 5
#define CONTINUES 192 /* a byte from here up has another after it */
#define DIGIT_BITS 6
#define LONG_ROW 0xff

static uint8_t next_byte(struct pt_jvm_stream *stream)
{
    stream->overran |= stream->position >= stream->size;
    return stream->overran ? 0 : stream->bytes[stream->position++];
}

uint32_t pt_jvm_stream_number(struct pt_jvm_stream *stream)
{
    uint32_t excess = stream->version >= FIRST_WITHOUT_ZEROS;
    uint32_t number = 0;

    for (unsigned digit = 0; digit < LONGEST_NUMBER; digit++) {
        uint8_t byte = next_byte(stream);

        number += (byte - excess) << (digit * DIGIT_BITS);
        if (byte < CONTINUES)
            break;
    }
    return number;
}

/* The sign is in the lowest bit. The result is for adding modulo 2^32. */
static uint32_t next_difference(struct pt_jvm_stream *stream)
{
    uint32_t number = pt_jvm_stream_number(stream);

    return number & 1 ? ~(number >> 1) : number >> 1;
}

uint32_t pt_jvm_stream_line(struct pt_jvm_stream stream, uint32_t index)
{
    uint32_t start = 0;
    uint32_t line = 0;
    uint32_t best_start = 0;
    uint32_t best_line = 0;

    /* Rows need not be in order. */
    for (uint8_t row; (row = next_byte(&stream));) {
        start += row == LONG_ROW ? next_difference(&stream) : row >> 3;
        line += row == LONG_ROW ? next_difference(&stream) : row & 7;
        if (stream.overran)
            break;
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return stream.overran ? 0 : best_line;
}

uint32_t pt_jvm_stream_first_line(struct pt_jvm_stream stream)
{
    uint8_t row = next_byte(&stream);

    if (row != LONG_ROW)
        return row & 7;
    next_difference(&stream);

    uint32_t line = next_difference(&stream);
    return stream.overran ? 0 : line;
}
