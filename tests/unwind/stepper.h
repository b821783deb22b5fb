/* Steps an x86 program through each instruction between its two breakpoints (programs/steps.h),
 * and holds the stack that the unwinder finds against the calls that were really made. A frame
 * that is wrong, or a false root, fails the test. */
#pragma once

#include "src/unwind/unwinder.h"

struct stepping {
    unsigned steps;
    unsigned cut;
    const char *cuts;      /* where, for a message */
    const char *functions; /* in the order in which they ran, as "module:symbol " */
    uint64_t paths[PT_STEP_PATHS];
};

/* @program is in the scratch folder. The result belongs to the current test. */
struct stepping step_through(const char *program);
