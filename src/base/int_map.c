#include "src/base/int_map.h"

#include <glib.h>
#include <stdbool.h>

static bool has_room(const struct pt_int_map *map, size_t count)
{
    return count * 4 <= map->capacity * 3;
}

void pt_int_map_reserve(struct pt_int_map *map, size_t count)
{
    struct pt_int_map old = *map;

    if (has_room(map, count))
        return;
    while (!has_room(map, count))
        map->capacity = MAX(map->capacity * 2, 16);
    /* Not calloc, whose fresh pages would fault twice: when probed, and again when written. */
    map->slots = g_new(struct pt_int_map_slot, map->capacity);
    memset(map->slots, 0, map->capacity * sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value)
            *pt_int_map_probe(map, old.slots[i].key) = old.slots[i];
    }
    g_free(old.slots);
}

uint32_t pt_int_map_intern(struct pt_int_map *map, uint64_t key, uint32_t fresh)
{
    if (!has_room(map, map->count + 1))
        pt_int_map_reserve(map, map->count + 1);

    struct pt_int_map_slot *slot = pt_int_map_probe(map, key);
    if (!slot->value) {
        *slot = (struct pt_int_map_slot){key, fresh};
        map->count++;
    }
    return slot->value;
}

void pt_int_map_clear(struct pt_int_map *map)
{
    g_free(map->slots);
    *map = (struct pt_int_map){0};
}
