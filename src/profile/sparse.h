/* A large array of numbers that are mostly 0, and are read at random. A bit for each tells the
 * zeros, and those bits stay in the cache where the numbers would not. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct pt_sparse {
    uint64_t *bits;
    uint32_t *values;
} pt_sparse;

static inline struct pt_sparse pt_sparse_of_zeros(uint32_t count)
{
    return (struct pt_sparse){g_new0(uint64_t, count / 64 + 1), g_new(uint32_t, count)};
}

static inline void pt_sparse_clear(struct pt_sparse *sparse)
{
    g_free(sparse->bits);
    g_free(sparse->values);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pt_sparse, pt_sparse_clear)

static inline bool pt_sparse_has(const struct pt_sparse *sparse, uint32_t index)
{
    return sparse->bits[index / 64] >> index % 64 & 1;
}

static inline uint32_t pt_sparse_get(const struct pt_sparse *sparse, uint32_t index)
{
    return pt_sparse_has(sparse, index) ? sparse->values[index] : 0;
}

/* Starts to fetch a number that will be read soon. */
G_ALWAYS_INLINE static inline void pt_sparse_fetch(const struct pt_sparse *sparse, uint32_t index)
{
    __builtin_prefetch(&sparse->values[(size_t)index * pt_sparse_has(sparse, index)]);
}

/* Once for each index at most. */
static inline void pt_sparse_set(struct pt_sparse *sparse, uint32_t index, uint32_t value)
{
    if (!value)
        return;
    sparse->bits[index / 64] |= UINT64_C(1) << index % 64;
    sparse->values[index] = value;
}
