/* Reads borrowed bytes that nobody vouches for. Past their end it gives zeros and remembers the
 * overrun, so a parser checks once, when it is done. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct pt_bytes {
    const uint8_t *at; /* may be NULL if there are none */
    size_t size;
    bool overrun;
};

/* Takes @size bytes off the front, or all that are left. */
static inline struct pt_bytes pt_bytes_take(struct pt_bytes *bytes, uint64_t size)
{
    struct pt_bytes part = {bytes->at, .size = MIN(size, bytes->size)};

    bytes->overrun |= part.size < size;
    bytes->at = part.size ? part.at + part.size : part.at;
    bytes->size -= part.size;
    return part;
}

static inline struct pt_bytes pt_bytes_from(struct pt_bytes whole, uint64_t offset)
{
    pt_bytes_take(&whole, offset);
    return whole;
}

/* Steps over @count items of @size bytes and returns the first; NULL if they are not all there. */
static inline const void *pt_bytes_array(struct pt_bytes *bytes, uint64_t count, size_t size)
{
    size_t total;

    bytes->overrun |= __builtin_mul_overflow(count, size, &total) || total > bytes->size;
    return bytes->overrun ? NULL : pt_bytes_take(bytes, total).at;
}

/* Leaves @value alone on an overrun. */
static inline void pt_bytes_copy(struct pt_bytes *bytes, void *value, size_t size)
{
    const void *start = pt_bytes_array(bytes, 1, size);

    if (start)
        memcpy(value, start, size);
}

/* The string that ends within the next @size bytes; "" and an overrun if none does. */
static inline const char *pt_bytes_text(struct pt_bytes *bytes, size_t size)
{
    const char *text = pt_bytes_array(bytes, size, 1);

    bytes->overrun |= !text || !memchr(text, 0, size);
    return bytes->overrun ? "" : text;
}

/* A little-endian number of @size bytes, at most 8. */
static inline uint64_t pt_bytes_take_fixed(struct pt_bytes *bytes, size_t size)
{
    uint64_t value = 0;

    if (!bytes->overrun && size && size <= bytes->size)
        memcpy(&value, bytes->at, size);
    pt_bytes_take(bytes, size);
    return value;
}

static inline uint32_t pt_bytes_u32(struct pt_bytes *bytes)
{
    return pt_bytes_take_fixed(bytes, sizeof(uint32_t));
}

static inline uint64_t pt_bytes_u64(struct pt_bytes *bytes)
{
    return pt_bytes_take_fixed(bytes, sizeof(uint64_t));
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
