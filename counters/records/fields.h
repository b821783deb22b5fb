/* Reads fields from untrusted bytes. Past the end it gives zeros and remembers the overrun, so a
 * parser checks once, when it is done. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pt_fields {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

/* What follows the header of @record, whose size is at least the header's. */
static inline struct pt_fields pt_record_body(const struct perf_event_header *record)
{
    return (struct pt_fields){.next = (const uint8_t *)(record + 1),
                              .left = record->size - sizeof(*record)};
}

/* Steps over @count items of @size bytes and returns the first; NULL if they are not all there. */
static inline const void *pt_fields_take(struct pt_fields *fields, uint64_t count, size_t size)
{
    const uint8_t *start = fields->next;
    size_t bytes;

    if (fields->overrun || __builtin_mul_overflow(count, size, &bytes) || bytes > fields->left) {
        fields->overrun = true;
        return NULL;
    }
    fields->next += bytes;
    fields->left -= bytes;
    return start;
}

/* Leaves @value alone on an overrun. */
static inline void pt_fields_copy(struct pt_fields *fields, void *value, size_t size)
{
    const void *bytes = pt_fields_take(fields, 1, size);

    if (bytes)
        memcpy(value, bytes, size);
}

static inline uint64_t pt_fields_u64(struct pt_fields *fields)
{
    uint64_t value = 0;

    pt_fields_copy(fields, &value, sizeof(value));
    return value;
}

static inline uint32_t pt_fields_u32(struct pt_fields *fields)
{
    uint32_t value = 0;

    pt_fields_copy(fields, &value, sizeof(value));
    return value;
}

/* The string that ends within the next @size bytes; "" and an overrun if none does. */
static inline const char *pt_fields_text(struct pt_fields *fields, size_t size)
{
    const char *text = pt_fields_take(fields, size, 1);

    if (text && memchr(text, 0, size))
        return text;
    fields->overrun = true;
    return "";
}
