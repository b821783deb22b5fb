/* Nearly every step needs only the stack pointer and the frame pointer. A packed rule is such a
 * rule in 32 bits, so that a walk by packed rules touches one line of our memory for each frame. */
#pragma once

#include "src/process/space.h"
#include "src/unwind/cursor.h"
#include "src/unwind/rule.h"

struct pt_rule_cache;

/* Distances are in words: up to the canonical frame address, and down from it to the slots. */
struct pt_packed_rule {
    uint32_t from_frame_pointer : 1; /* or else from the stack pointer */
    uint32_t traced : 1;
    uint32_t ends_call : 1;
    uint32_t to_cfa : 11;
    uint32_t to_return_addr : 9;   /* 0 if the rule does not fit */
    uint32_t to_frame_pointer : 9; /* 0 if the register still holds it */
};

struct pt_packed_rule pt_rule_pack(const struct pt_rule *rule);

/* Takes up to @most steps from @cursor, as far as packed rules are sure to agree with the rules.
 * Returns how many, and stores the code address of each frame that it left. A root counts as left,
 * and sets *@reached_root. */
size_t pt_packed_rules_follow(struct pt_rule_cache *cache, const struct pt_space *space,
                              const struct pt_cursor *cursor, uint64_t *addresses, size_t most,
                              bool *reached_root);
