#include "src/stack/call_sites.h"

#include "src/process/module_symbols.h"

#define MOST_REMEMBERED 16384
#define LONGEST_SEARCH 65536 /* bytes of a function */
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5

struct place {
    const struct pt_module *module;
    uint64_t elf_addr;
};

struct pt_call_sites {
    GHashTable *extents; /* by struct place: the ranges of the function there */
    uint8_t code[LONGEST_SEARCH];
};

static guint hash_place(const void *key)
{
    const struct place *place = key;

    return (guint)place->elf_addr * 31 + place->module->id;
}

static gboolean same_place(const void *one, const void *other)
{
    return !memcmp(one, other, sizeof(struct place));
}

struct pt_call_sites *pt_call_sites_create(void)
{
    struct pt_call_sites *sites = g_new(struct pt_call_sites, 1);

    sites->extents =
        g_hash_table_new_full(hash_place, same_place, g_free, (GDestroyNotify)g_array_unref);
    return sites;
}

void pt_call_sites_destroy(struct pt_call_sites *sites)
{
    g_hash_table_unref(sites->extents);
    g_free(sites);
}

/* The caller unrefs it. */
static GArray *extent_at(struct pt_call_sites *sites, const struct pt_mapping *mapping,
                         uint64_t runtime_addr)
{
    struct place place = {mapping->module, runtime_addr - mapping->bias};
    GArray *ranges = g_hash_table_lookup(sites->extents, &place);

    if (!ranges) {
        if (g_hash_table_size(sites->extents) >= MOST_REMEMBERED)
            g_hash_table_remove_all(sites->extents);
        ranges = pt_module_function_ranges(mapping->module, place.elf_addr);
        g_hash_table_insert(sites->extents, g_memdup2(&place, sizeof place), ranges);
    }
    return g_array_ref(ranges);
}

bool pt_call_sites_know(struct pt_call_sites *sites, const struct pt_space *space,
                        uint64_t runtime_addr)
{
    return pt_call_sites_same_function(sites, space, runtime_addr, runtime_addr);
}

/* The mapping of @one, if @other lies in the same module at the same place; or NULL. */
static const struct pt_mapping *common_mapping(const struct pt_space *space, uint64_t one,
                                               uint64_t other)
{
    const struct pt_mapping *first = pt_space_find(space, one);
    const struct pt_mapping *second = pt_space_find(space, other);

    return first && second && first->module == second->module && first->bias == second->bias ? first
                                                                                             : NULL;
}

bool pt_call_sites_same_function(struct pt_call_sites *sites, const struct pt_space *space,
                                 uint64_t one, uint64_t other)
{
    const struct pt_mapping *mapping = common_mapping(space, one, other);
    g_autoptr(GArray) ranges = mapping ? extent_at(sites, mapping, one) : NULL;

    return ranges && pt_ranges_find(ranges, other - mapping->bias);
}

static bool calls_start_of(const uint8_t *code, size_t size, uint64_t elf_addr, GArray *callee)
{
    for (const uint8_t *call = code, *end = code + size;
         (call = memchr(call, CALL_OPCODE, end - call)) && end - call >= CALL_SIZE; call++) {
        int32_t distance;

        memcpy(&distance, call + 1, sizeof distance);
        uint64_t target = elf_addr + (call - code) + CALL_SIZE + distance;
        const struct pt_address_range *range = pt_ranges_find(callee, target);
        if (range && range->start == target)
            return true;
    }
    return false;
}

bool pt_call_sites_has_call(struct pt_call_sites *sites, const struct pt_space *space,
                            uint64_t caller, uint64_t callee)
{
    const struct pt_mapping *mapping = common_mapping(space, caller, callee);
    if (!mapping)
        return false;

    g_autoptr(GArray) from = extent_at(sites, mapping, caller);
    g_autoptr(GArray) to = extent_at(sites, mapping, callee);
    for (guint i = 0; i < from->len; i++) {
        const struct pt_address_range *range = &g_array_index(from, struct pt_address_range, i);
        size_t size = MIN(range->end - range->start, sizeof sites->code);

        if (pt_module_read(mapping->module, range->start, sites->code, size) &&
            calls_start_of(sites->code, size, range->start, to))
            return true;
    }
    return false;
}
