/* The fast walk, which reads only packed rules. */
#pragma once

#include "src/unwind/cursor.h"
#include "src/unwind/rule_cache.h"

/* Takes up to @most steps from @cursor, as far as packed rules are sure to agree with the rules.
 * Returns how many, and stores the code address of each frame that it left. A root counts as left,
 * and sets *@reached_root. */
size_t pt_packed_rules_follow(struct pt_rule_cache *cache, const struct pt_space *space,
                              const struct pt_cursor *cursor, uint64_t *addresses, size_t most,
                              bool *reached_root);
