/* The BPF program that a live source runs in each counter overflow, as the pipeline sees it. Its
 * functions are called from one thread, which need not be the source's. */
#pragma once

#include "src/base/error.h"
#include "src/base/event.h"
#include "src/base/stack_page.h"

struct pt_walk_outcome {
    bool whole;
    bool past_copy; /* it needed more of the stack than the sample held */
    uint32_t gap_count;
    struct pt_stack_gap gaps[PT_MAX_STACK_GAPS];
};

struct pt_overflow_handler {
    /* Why there is no such program. If it is set, the rest is not. */
    const struct pt_error *absence;

    /* Some stack pages of @epoch never arrived: has all of them sent again. */
    void (*resend)(struct pt_overflow_handler *overflow, uint64_t epoch);

    /* Hears how the walk over @stack went, and so learns what it need not read. May be NULL. */
    void (*review)(struct pt_overflow_handler *overflow, const struct pt_deep_stack *stack,
                   const struct pt_walk_outcome *outcome);

    /* The map that the agent's program in @slot writes to, or -1 past the last slot. */
    int (*agent_output)(const struct pt_overflow_handler *overflow, uint32_t slot);

    /* Puts the program in @slot, and runs it for process @pid, or with 0 for all that have none.
     * With -1 for the program, @pid has none again. */
    bool (*run_agent)(struct pt_overflow_handler *overflow, uint32_t pid, uint32_t slot,
                      int program_fd);
};
