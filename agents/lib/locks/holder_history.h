/* Where a thread has lately been, on and off the CPU. It is of bounded size: all but its latest
 * part is coarse. A zeroed struct is an empty history. */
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
};

/* Spans come in the order of their ends. */
void pt_holder_history_add(struct pt_holder_history *history, const struct pt_stack_span *span);
/* Forgets what ended before @time, which keeps the rest finer. */
void pt_holder_history_trim(struct pt_holder_history *history, uint64_t time);
void pt_holder_history_clear(struct pt_holder_history *history);

/* Appends to @spans what came after @since, with the weight of just that part. */
void pt_holder_history_since(const struct pt_holder_history *history, uint64_t since,
                             GArray *spans);
