#include "src/base/int_map.h"

#include <glib.h>

static void grow(struct pt_int_map *map)
{
    struct pt_int_map old = *map;

    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = g_new0(struct pt_int_map_slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value)
            *pt_int_map_probe(map, old.slots[i].key) = old.slots[i];
    }
    g_free(old.slots);
}

uint32_t pt_int_map_intern(struct pt_int_map *map, uint64_t key, uint32_t fresh)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);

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
