/* The program that a live source runs in each counter overflow, as the pipeline sees it. Its
 * functions may be called from any thread. */
#pragma once

#include "src/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct pt_overflow {
    /* Why there is no such program. If it is set, the rest is not. */
    const struct pt_error *absence;

    /* Some stack pages of @epoch never arrived: has all of them sent again. */
    void (*resend)(struct pt_overflow *overflow, uint64_t epoch);

    /* As overflow_output() and run_at_overflow() in agent.h. */
    int agent_output;
    bool (*run_agent)(struct pt_overflow *overflow, int program_fd);
};
