/* The rule for each runtime address, in two levels: a small table by layout and runtime address,
 * and behind it a map per module, which serves every process that maps the module. */
#pragma once

#include <glib.h>

#include "src/process/space.h"
#include "src/unwind/cfi.h"

#define PT_RULE_SLOT_BITS 14

/* Nearly every step needs only the stack pointer and the frame pointer. This is such a rule in 32
 * bits, so that a walk touches one line of our memory for each frame.
 * Distances are in words: up to the canonical frame address, and down from it to the slots. */
struct pt_packed_rule {
    uint32_t from_frame_pointer : 1; /* or else from the stack pointer */
    uint32_t traced : 1;
    uint32_t ends_call : 1;
    uint32_t to_cfa : 11;
    uint32_t to_return_addr : 9;   /* 0 if the rule does not fit */
    uint32_t to_frame_pointer : 9; /* 0 if the register still holds it */
};

struct pt_rule_slot {
    uint64_t runtime_addr;
    uint32_t layout; /* 0 in a free slot */
    struct pt_packed_rule packed;
};

struct pt_rule_cache {
    struct pt_rule_slot *slots;
    const struct pt_rule **slot_rules; /* apart, since a walk by packed rules never reads them */
    GPtrArray *rules;    /* each distinct rule once; a large program has a few thousand */
    GArray *packed;      /* by the same index */
    GHashTable *numbers; /* from a rule to its index in rules */
    GPtrArray *modules;  /* by module id, with gaps */
    struct pt_checked_call *checked_calls; /* NULL until a rule is traced */
};

void pt_rule_cache_init(struct pt_rule_cache *cache);
void pt_rule_cache_deinit(struct pt_rule_cache *cache);

/* The unwind data of @module, which lasts as long as the cache. */
struct pt_cfi *pt_rule_cache_cfi(struct pt_rule_cache *cache, struct pt_module *module);

/* Leaves the slot as it is, and returns false, if no code is mapped at the address. */
bool pt_rule_cache_fill(struct pt_rule_cache *cache, const struct pt_space *space,
                        uint64_t runtime_addr, size_t index);

/* Whether the address is code, whose slot then has the *@index. */
static inline bool pt_rule_cache_find(struct pt_rule_cache *cache, const struct pt_space *space,
                                      uint64_t runtime_addr, size_t *index)
{
    uint64_t hash = (runtime_addr + ((uint64_t)space->layout << 32)) * UINT64_C(0x9e3779b97f4a7c15);

    *index = hash >> (64 - PT_RULE_SLOT_BITS);

    const struct pt_rule_slot *slot = &cache->slots[*index];
    return G_LIKELY(slot->runtime_addr == runtime_addr && slot->layout == space->layout) ||
           pt_rule_cache_fill(cache, space, runtime_addr, *index);
}

/* Never NULL. The result lasts as long as the cache. */
static inline const struct pt_rule *
pt_rule_cache_get(struct pt_rule_cache *cache, const struct pt_space *space, uint64_t runtime_addr)
{
    static const struct pt_rule not_code = {.kind = PT_RULE_NOT_CODE};
    size_t index;

    return pt_rule_cache_find(cache, space, runtime_addr, &index) ? cache->slot_rules[index]
                                                                  : &not_code;
}

static inline struct pt_packed_rule pt_rule_cache_packed_rule(struct pt_rule_cache *cache,
                                                              const struct pt_space *space,
                                                              uint64_t runtime_addr)
{
    size_t index;

    return pt_rule_cache_find(cache, space, runtime_addr, &index) ? cache->slots[index].packed
                                                                  : (struct pt_packed_rule){0};
}

/* The rule of the frame that @return_addr leads to, or NULL if no function can return there.
 * *after_call is false where it leads to the start of a trampoline. */
static inline const struct pt_rule *pt_rule_cache_get_caller(struct pt_rule_cache *cache,
                                                             const struct pt_space *space,
                                                             uint64_t return_addr, bool *after_call)
{
    const struct pt_rule *rule = pt_rule_cache_get(cache, space, return_addr - 1);

    *after_call = rule->ends_call;
    if (G_LIKELY(rule->ends_call))
        return rule;
    rule = pt_rule_cache_get(cache, space, return_addr);
    return rule->kind == PT_RULE_ROOT || pt_rule_is_signal(rule) ? rule : NULL;
}

/* A traced rule is an inference, and a wrong one may find a return address that an earlier call has
 * left on the stack. False if the call before @return_addr cannot have led to
 * the frame at @code_addr. */
bool pt_rule_cache_call_may_reach(struct pt_rule_cache *cache, const struct pt_space *space,
                                  uint64_t return_addr, uint64_t code_addr);
