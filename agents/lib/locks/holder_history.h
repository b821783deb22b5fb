/* The recent stacks of a thread that may hold a lock, on and off the CPU. Its size is bounded, so
 * all but the latest part is coarse. A zeroed struct is an empty history. */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

struct pt_stack_span {
    uint64_t start; /* equal to the end for a CPU sample */
    uint64_t end;
    double weight; /* the time that it stands for */
    pt_agent_context_id context;
};

struct pt_holder_history {
    GArray *spans;
    uint64_t forgotten_until;
};

/* Spans come in the order of their ends. Those that ended before @keep_from are forgotten, which
 * keeps the rest finer. */
void pt_holder_history_add(struct pt_holder_history *history, struct pt_stack_span span,
                           uint64_t keep_from);
void pt_holder_history_clear(struct pt_holder_history *history);

/* Fills @spans with what came after @since, each with the weight of just that part. Returns the
 * sum of those weights. */
double pt_holder_history_since(const struct pt_holder_history *history, uint64_t since,
                               GArray *spans);
