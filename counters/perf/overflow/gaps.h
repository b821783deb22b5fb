/* Decides which parts of deep stacks the overflow program need not read. A mistake can only cut a
 * stack, since what was not read is sent as unreadable. */
#pragma once

#include "counters/perf/overflow/records.h"
#include "src/base/overflow_handler.h"

/* What is known of the stacks that share a row of the program's table. Starts as zeros. */
struct pt_gap_history {
    uint32_t next; /* the entry to replace */
    uint32_t distrust;
};

/* Updates @row, which the program may be reading, after a walk over @stack. */
void pt_gaps_review(struct pt_stack_gap row[PT_MAX_STACK_GAPS], struct pt_gap_history *history,
                    const struct pt_deep_stack *stack, const struct pt_walk_outcome *findings);
