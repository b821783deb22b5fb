/* Reads fields from untrusted bytes. Past the end it gives zeros and remembers the overrun, so a
 * parser checks once, when it is done. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pt_cursor {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

/* What follows the header of @record, whose size is at least the header's. */
static inline struct pt_cursor pt_record_body(const struct perf_event_header *record)
{
    return (struct pt_cursor){.next = (const uint8_t *)(record + 1),
                              .left = record->size - sizeof(*record)};
}

/* Steps over @count items of @size bytes and returns the first; NULL if they are not all there. */
static inline const void *pt_cursor_take(struct pt_cursor *cursor, uint64_t count, size_t size)
{
    const uint8_t *start = cursor->next;
    size_t bytes;

    if (cursor->overrun || __builtin_mul_overflow(count, size, &bytes) || bytes > cursor->left) {
        cursor->overrun = true;
        return NULL;
    }
    cursor->next += bytes;
    cursor->left -= bytes;
    return start;
}

/* Leaves @value alone on an overrun. */
static inline void pt_cursor_copy(struct pt_cursor *cursor, void *value, size_t size)
{
    const void *bytes = pt_cursor_take(cursor, 1, size);

    if (bytes)
        memcpy(value, bytes, size);
}

static inline uint64_t pt_cursor_u64(struct pt_cursor *cursor)
{
    uint64_t value = 0;

    pt_cursor_copy(cursor, &value, sizeof(value));
    return value;
}

static inline uint32_t pt_cursor_u32(struct pt_cursor *cursor)
{
    uint32_t value = 0;

    pt_cursor_copy(cursor, &value, sizeof(value));
    return value;
}

/* The string that ends within the next @size bytes; "" and an overrun if none does. */
static inline const char *pt_cursor_text(struct pt_cursor *cursor, size_t size)
{
    const char *text = pt_cursor_take(cursor, size, 1);

    if (text && memchr(text, 0, size))
        return text;
    cursor->overrun = true;
    return "";
}
