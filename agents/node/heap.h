/* Reads V8's objects. They go by their tagged pointers, and any of them may have moved or died. */
#pragma once

#include "agents/lib/memory.h"
#include "agents/node/layout.h"
#include "src/base/int_map.h"

#define PT_V8_ITEMS 16 /* where an array's items start, after its map and its length */

struct pt_v8_heap {
    struct pt_memory memory;
    struct pt_v8_layout layout;
    struct pt_int_map types; /* a map to its type, plus 1 */
};

/* Whether @word can be a pointer to an object, strong or weak. */
static inline bool pt_v8_is_pointer(uint64_t word)
{
    return (word & 5) == 1 && word > UINT16_MAX && !(word >> 48);
}

static inline uint64_t pt_v8_address(uint64_t object)
{
    return object & ~UINT64_C(3);
}

static inline int32_t pt_v8_small_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline uint64_t pt_v8_word(const struct pt_memory_struct *copy, uint64_t offset)
{
    return pt_memory_field(copy, offset, PT_WORD);
}

/* 0 if it cannot be read. */
uint64_t pt_v8_field(const struct pt_v8_heap *heap, uint64_t object, uint64_t offset);

/* The type of objects that have @map; or -1. */
int32_t pt_v8_type_of_map(struct pt_v8_heap *heap, uint64_t map);

/* Copies the first @size bytes of @object, and gives its type; or -1. */
int32_t pt_v8_read(struct pt_v8_heap *heap, uint64_t object, size_t size,
                   struct pt_memory_struct *copy);

/* The contents of an array of bytes, which start at @offset; NULL if it is none. */
GBytes *pt_v8_read_bytes(struct pt_v8_heap *heap, uint64_t array, uint64_t offset);

/* Hands a string's UTF-16 units to @take, piece by piece. False if it is no string, or has more
 * than @longest. */
typedef void pt_v8_text_taker(void *user, const uint16_t *units, size_t count);
bool pt_v8_visit_string(struct pt_v8_heap *heap, uint64_t string, uint32_t longest,
                        pt_v8_text_taker *take, void *user);

/* A short string as UTF-8, which the caller frees; or NULL. */
char *pt_v8_read_text(struct pt_v8_heap *heap, uint64_t string);
