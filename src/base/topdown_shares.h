/* The metrics of top-down analysis: shares of the pipeline's slots. */
#pragma once

enum pt_topdown_share {
    /* Level 1, which adds up to all slots. */
    PT_TOPDOWN_RETIRING,
    PT_TOPDOWN_BAD_SPECULATION,
    PT_TOPDOWN_FRONTEND,
    PT_TOPDOWN_BACKEND,
    /* Level 2: two parts for each of those, in their order. */
    PT_TOPDOWN_HEAVY_OPERATIONS,
    PT_TOPDOWN_LIGHT_OPERATIONS,
    PT_TOPDOWN_MISPREDICTS,
    PT_TOPDOWN_MACHINE_CLEARS,
    PT_TOPDOWN_FETCH_LATENCY,
    PT_TOPDOWN_FETCH_BANDWIDTH,
    PT_TOPDOWN_MEMORY,
    PT_TOPDOWN_CORE,
    PT_TOPDOWN_SHARES
};

#define PT_TOPDOWN_LEVEL_1 4 /* shares */
#define PT_TOPDOWN_FIRST_PART(share) (PT_TOPDOWN_LEVEL_1 + 2 * (share))

static const char *const pt_topdown_names[PT_TOPDOWN_SHARES] = {
    "retiring",         "bad-speculation",  "frontend-bound",     "backend-bound",
    "heavy-operations", "light-operations", "branch-mispredicts", "machine-clears",
    "fetch-latency",    "fetch-bandwidth",  "memory-bound",       "core-bound",
};
