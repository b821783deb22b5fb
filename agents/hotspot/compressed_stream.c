#include "agents/hotspot/compressed_stream.h"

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

struct line_row {
    uint32_t start, line;
};

/* A row is given as its difference from the one before. */
static bool next_row(struct pt_jvm_stream *stream, struct line_row *row)
{
    uint8_t byte = next_byte(stream);

    row->start += byte == LONG_ROW ? next_difference(stream) : byte >> 3;
    row->line += byte == LONG_ROW ? next_difference(stream) : byte & 7;
    return byte && !stream->overran;
}

uint32_t pt_jvm_stream_line(struct pt_jvm_stream stream, uint32_t index)
{
    struct line_row best = {0};

    /* Rows need not be in order. */
    for (struct line_row row = {0}; next_row(&stream, &row);) {
        if (row.start == index)
            return row.line;
        if (row.start < index && row.start >= best.start)
            best = row;
    }
    return stream.overran ? 0 : best.line;
}

uint32_t pt_jvm_stream_first_line(struct pt_jvm_stream stream)
{
    struct line_row row = {0};

    return next_row(&stream, &row) ? row.line : 0;
}

uint32_t pt_jvm_stream_only_line(struct pt_jvm_stream stream, uint32_t first, uint32_t last)
{
    uint32_t wanted = pt_jvm_stream_line(stream, first);

    for (struct line_row row = {0}; next_row(&stream, &row);) {
        if (row.start > first && row.start <= last && row.line != wanted)
            return 0;
    }
    return wanted;
}
