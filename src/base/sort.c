/* A radix sort, of keys with their rows' places, which skips the bytes that all keys share. */
#include "src/base/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct item {
    uint64_t key;
    size_t offset;
};

static uint64_t key_at(const GArray *rows, size_t offset)
{
    uint64_t key;

    memcpy(&key, rows->data + offset, sizeof(key));
    return key;
}

static bool is_sorted(const GArray *rows, size_t row_size)
{
    for (size_t i = 1; i < rows->len; i++) {
        if (key_at(rows, (i - 1) * row_size) > key_at(rows, i * row_size))
            return false;
    }
    return true;
}

static void sort_by_byte(const struct item *from, struct item *to, size_t count, int shift)
{
    uint32_t places[UINT8_MAX + 1] = {0};

    for (size_t i = 0; i < count; i++)
        places[(uint8_t)(from[i].key >> shift)]++;
    for (uint32_t byte = 0, before = 0; byte <= UINT8_MAX; byte++) {
        before += places[byte];
        places[byte] = before - places[byte];
    }
    for (size_t i = 0; i < count; i++)
        to[places[(uint8_t)(from[i].key >> shift)]++] = from[i];
}

void pt_sort_by_key(GArray *rows)
{
    size_t row_size = g_array_get_element_size(rows);
    size_t count = rows->len;

    if (is_sorted(rows, row_size))
        return;

    g_autofree struct item *items = g_new(struct item, count);
    g_autofree struct item *spare = g_new(struct item, count);
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct item){key_at(rows, i * row_size), i * row_size};
        differing |= items[i].key ^ items[0].key;
    }
    for (int shift = 0; shift < 64; shift += 8) {
        struct item *sorted = spare;

        if (!(uint8_t)(differing >> shift))
            continue;
        sort_by_byte(items, sorted, count, shift);
        spare = items;
        items = sorted;
    }

    g_autofree char *unsorted = g_memdup2(rows->data, count * row_size);
    for (size_t i = 0; i < count; i++)
        memcpy(rows->data + i * row_size, unsorted + items[i].offset, row_size);
}
