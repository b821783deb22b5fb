#include "src/unwind/rule_cache.h"

#include <string.h>

#include "src/base/int_map.h"
#include "src/unwind/arch.h"

#define WORD ((int64_t)sizeof(uint64_t))

/* A module's map starts afresh at this many addresses, which take 6 MiB. */
#define MAX_ADDRESSES_PER_MODULE 250000
#define CHECKED_CALL_BITS 13

struct pt_checked_call {
    uint64_t return_addr, code_addr;
    uint32_t layout;
    bool may_reach;
};

struct module_rules {
    struct pt_cfi *cfi;
    struct pt_int_map by_elf_addr; /* to the index of a rule, plus 1 */
};

static guint hash_rule(gconstpointer rule)
{
    uint64_t words[sizeof(struct pt_rule) / sizeof(uint64_t)];
    uint64_t hash = 0;

    memcpy(words, rule, sizeof(words));
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = (hash ^ hash >> 32 ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash >> 32;
}

static gboolean same_rule(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(struct pt_rule)) == 0;
}

static void destroy_module_rules(gpointer data)
{
    struct module_rules *known = data;

    if (!known)
        return;
    pt_cfi_destroy(known->cfi);
    pt_int_map_clear(&known->by_elf_addr);
    g_free(known);
}

/* From the canonical frame address. 0 if the register is kept, and 1 if its value is lost. */
static int64_t frame_pointer_offset(const struct pt_rule *rule)
{
    for (unsigned i = 0; i < rule->saved_count; i++) {
        if (rule->saved_register[i] == pt_arch.frame_pointer)
            return rule->saved_offset[i] ?: 1;
    }
    return !(rule->kept & pt_register_bit(pt_arch.frame_pointer));
}

static struct pt_packed_rule pack(const struct pt_rule *rule)
{
    struct pt_packed_rule packed = {.from_frame_pointer =
                                        rule->cfa_register == pt_arch.frame_pointer,
                                    .traced = rule->traced,
                                    .ends_call = rule->ends_call};

    if (rule->kind != PT_RULE_SIMPLE || rule->is_32_bit ||
        rule->return_register != PT_NO_REGISTER ||
        (!packed.from_frame_pointer && rule->cfa_register != pt_arch.sp))
        return packed;

    packed.to_cfa = rule->cfa_offset / WORD;
    packed.to_return_addr = -(int64_t)rule->return_offset / WORD;
    packed.to_frame_pointer = -frame_pointer_offset(rule) / WORD;
    if (packed.to_cfa * WORD != rule->cfa_offset ||
        packed.to_return_addr * -WORD != rule->return_offset ||
        packed.to_frame_pointer * -WORD != frame_pointer_offset(rule))
        packed.to_return_addr = 0;
    return packed;
}

static uint32_t intern_rule(struct pt_rule_cache *cache, const struct pt_rule *rule)
{
    gpointer number;

    if (g_hash_table_lookup_extended(cache->numbers, rule, NULL, &number))
        return GPOINTER_TO_UINT(number);

    struct pt_rule *copy = g_memdup2(rule, sizeof(*rule));
    g_hash_table_insert(cache->numbers, copy, GUINT_TO_POINTER(cache->rules->len));
    g_ptr_array_add(cache->rules, copy);

    struct pt_packed_rule packed = pack(rule);
    g_array_append_val(cache->packed, packed);
    return cache->rules->len - 1;
}

void pt_rule_cache_init(struct pt_rule_cache *cache)
{
    cache->slots = g_new0(struct pt_rule_slot, 1 << PT_RULE_SLOT_BITS);
    cache->slot_rules = g_new(const struct pt_rule *, 1 << PT_RULE_SLOT_BITS);
    cache->packed = g_array_new(false, false, sizeof(struct pt_packed_rule));
    cache->rules = g_ptr_array_new_with_free_func(g_free);
    cache->numbers = g_hash_table_new(hash_rule, same_rule);
    cache->modules = g_ptr_array_new_with_free_func(destroy_module_rules);
}

void pt_rule_cache_deinit(struct pt_rule_cache *cache)
{
    g_ptr_array_unref(cache->modules);
    g_hash_table_unref(cache->numbers);
    g_ptr_array_unref(cache->rules);
    g_array_unref(cache->packed);
    g_free(cache->checked_calls);
    g_free(cache->slot_rules);
    g_free(cache->slots);
}

static struct module_rules *rules_of(struct pt_rule_cache *cache, struct pt_module *module)
{
    if (module->id >= cache->modules->len)
        g_ptr_array_set_size(cache->modules, (gint)module->id + 1);

    struct module_rules *known = cache->modules->pdata[module->id];
    if (!known) {
        known = cache->modules->pdata[module->id] = g_new0(struct module_rules, 1);
        known->cfi = pt_cfi_create(module);
    }
    return known;
}

struct pt_cfi *pt_rule_cache_cfi(struct pt_rule_cache *cache, struct pt_module *module)
{
    return rules_of(cache, module)->cfi;
}

static uint32_t number_at(struct pt_rule_cache *cache, struct pt_module *module, uint64_t elf_addr)
{
    struct module_rules *known = rules_of(cache, module);
    uint32_t found = pt_int_map_get(&known->by_elf_addr, elf_addr);

    if (found)
        return found - 1;

    struct pt_rule rule;
    pt_cfi_derive_rule(known->cfi, elf_addr, &rule);
    if (known->by_elf_addr.count >= MAX_ADDRESSES_PER_MODULE)
        pt_int_map_clear(&known->by_elf_addr);
    return pt_int_map_intern(&known->by_elf_addr, elf_addr, intern_rule(cache, &rule) + 1) - 1;
}

bool pt_rule_cache_fill(struct pt_rule_cache *cache, const struct pt_space *space,
                        uint64_t runtime_addr, size_t index)
{
    const struct pt_mapping *mapping = pt_space_find(space, runtime_addr);

    /* Not cached: mapping a free address leaves the layout as it is. */
    if (!mapping || !mapping->executable)
        return false;

    uint32_t number = number_at(cache, mapping->module, runtime_addr - mapping->bias);
    cache->slots[index] = (struct pt_rule_slot){
        runtime_addr, space->layout, g_array_index(cache->packed, struct pt_packed_rule, number)};
    cache->slot_rules[index] = cache->rules->pdata[number];
    return true;
}

bool pt_rule_cache_call_may_reach(struct pt_rule_cache *cache, const struct pt_space *space,
                                  uint64_t return_addr, uint64_t code_addr)
{
    if (!cache->checked_calls)
        cache->checked_calls = g_new0(struct pt_checked_call, 1 << CHECKED_CALL_BITS);

    struct pt_checked_call *call =
        &cache->checked_calls[pt_int_hash(pt_int_hash(return_addr) + code_addr) >>
                              (64 - CHECKED_CALL_BITS)];
    if (call->return_addr != return_addr || call->code_addr != code_addr ||
        call->layout != space->layout) {
        const struct pt_mapping *caller = pt_space_find(space, return_addr - 1);

        if (!caller || !caller->executable)
            return false;
        *call = (struct pt_checked_call){
            return_addr, code_addr, space->layout,
            pt_cfi_call_may_reach(pt_rule_cache_cfi(cache, caller->module),
                                  return_addr - caller->bias, code_addr - caller->bias)};
    }
    return call->may_reach;
}
