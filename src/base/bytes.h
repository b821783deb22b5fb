/* Reads borrowed bytes that nobody vouches for. Past their end it gives zeros. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

struct pt_bytes {
    const uint8_t *at; /* may be NULL if there are none */
    size_t size;
};

/* Takes @size bytes off the front, or all that are left. */
static inline struct pt_bytes pt_bytes_take(struct pt_bytes *bytes, uint64_t size)
{
    struct pt_bytes part = {bytes->at, MIN(size, bytes->size)};

    if (part.size)
        *bytes = (struct pt_bytes){part.at + part.size, bytes->size - part.size};
    return part;
}

static inline struct pt_bytes pt_bytes_from(struct pt_bytes whole, uint64_t offset)
{
    pt_bytes_take(&whole, offset);
    return whole;
}

/* A little-endian number of @size bytes, at most 8. */
static inline uint64_t pt_bytes_take_fixed(struct pt_bytes *bytes, size_t size)
{
    struct pt_bytes part = pt_bytes_take(bytes, size);
    uint64_t value = 0;

    if (part.size)
        memcpy(&value, part.at, part.size);
    return value;
}

/* An unsigned LEB128 number, or varint, of which at most ten bytes are taken. */
static inline uint64_t pt_bytes_take_leb128(struct pt_bytes *bytes)
{
    uint64_t value = 0;
    uint64_t byte = 0x80;

    for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
        byte = bytes->size ? *pt_bytes_take(bytes, 1).at : 0;
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* The entry @index in a table of 32-bit words. */
static inline uint32_t pt_bytes_word(struct pt_bytes table, uint64_t index)
{
    uint32_t value = 0;

    if (index < table.size / sizeof(value))
        memcpy(&value, table.at + index * sizeof(value), sizeof(value));
    return value;
}
