/* Reads Python's objects and thread states. Each function gives 0 or NULL for an address that does
 * not hold what it should. */
#pragma once

#include "agents/lib/memory.h"
#include "agents/python/layout.h"

struct pt_python_heap {
    const struct pt_python_layout *layout;
    const struct pt_memory *memory;
};

static inline uint64_t pt_python_word(const struct pt_python_heap *heap, uint64_t address)
{
    return pt_memory_pointer(heap->memory, address);
}

/* Whether the type of @object has this name. */
bool pt_python_is_a(const struct pt_python_heap *heap, uint64_t object, const char *type);

/* The caller frees these two. A string comes as UTF-8, and is cut after 4,096 characters. */
char *pt_python_string(const struct pt_python_heap *heap, uint64_t object);
GBytes *pt_python_bytes(const struct pt_python_heap *heap, uint64_t object);

struct pt_python_item {
    uint64_t hash; /* 0 in a dict that has only strings for keys */
    uint64_t key;
    uint64_t value;
};

/* An array of struct pt_python_item, which the caller frees. It is empty for what is no dict. */
GArray *pt_python_items(const struct pt_python_heap *heap, uint64_t dict);

/* A string to look up again and again. Set the text, and leave the rest zero. */
struct pt_python_key {
    const char *text;
    uint64_t address;       /* of the string that it was last found as */
    uint64_t searched_keys; /* a table that lacks it among its first so many items */
    uint64_t searched_count;
};

uint64_t pt_python_lookup(const struct pt_python_heap *heap, uint64_t dict,
                          struct pt_python_key *key);
uint64_t pt_python_attribute(const struct pt_python_heap *heap, uint64_t object,
                             struct pt_python_key *name);

/* Arrays of addresses, which the caller frees. The newest comes first. */
GArray *pt_python_interpreters(const struct pt_python_heap *heap, uint64_t runtime);
GArray *pt_python_threads(const struct pt_python_heap *heap, uint64_t interpreter);

/* The id, in its own PID namespace, of the thread that Python knows as @pthread. */
static inline uint32_t pt_python_own_tid(const struct pt_python_heap *heap, uint64_t pthread)
{
    return pt_memory_number(heap->memory, pthread + heap->layout->pthread_tid, sizeof(uint32_t));
}
