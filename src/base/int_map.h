/* A flat map from 64-bit keys to non-zero 32-bit values, for the look-ups made per frame.
 * GHashTable serves everywhere else. A zeroed struct is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct pt_int_map_slot {
    uint64_t key;
    uint32_t value; /* 0 marks a free slot */
} __attribute__((packed, aligned(4)));

struct pt_int_map {
    struct pt_int_map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

static inline uint64_t pt_int_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The high bits are the good ones. */
static inline uint64_t pt_int_hash(uint64_t key)
{
    return (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

/* The slot that holds @key, or the free one where it would go. The map must have slots. */
static inline struct pt_int_map_slot *pt_int_map_probe(const struct pt_int_map *map, uint64_t key)
{
    for (size_t index = pt_int_hash(key) >> 32;; index++) {
        struct pt_int_map_slot *slot = &map->slots[index & (map->capacity - 1)];

        if (!slot->value || slot->key == key)
            return slot;
    }
}

/* Readies a probe for @key that is to come. The map must have slots. */
static inline void pt_int_map_prefetch(const struct pt_int_map *map, uint64_t key)
{
    __builtin_prefetch(&map->slots[pt_int_hash(key) >> 32 & (map->capacity - 1)]);
}

/* 0 if @key is absent. */
static inline uint32_t pt_int_map_get(const struct pt_int_map *map, uint64_t key)
{
    return map->capacity ? pt_int_map_probe(map, key)->value : 0;
}

/* The value of @key, which becomes @fresh if it had none. */
uint32_t pt_int_map_intern(struct pt_int_map *map, uint64_t key, uint32_t fresh);

/* Makes room for @count keys in all, which saves growing step by step. */
void pt_int_map_reserve(struct pt_int_map *map, size_t count);

/* Frees the slots and leaves an empty map. */
void pt_int_map_clear(struct pt_int_map *map);
