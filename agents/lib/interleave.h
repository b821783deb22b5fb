/* Puts a sample's logical frames among its native ones. Each call of the interpreter's entry
 * function begins a run of logical frames, so the runs are paired with that function's frames. */
#pragma once

#include "agents/lib/interpreter.h"

/* What step() has seen of the current walk. Only .entries needs setting up. */
struct pt_interleaver {
    GArray *entries;  /* of uint32_t: the depth at which each run belongs, innermost first */
    uint64_t loop_sp; /* of the frame that the innermost entry called, or 0 */
    uint64_t latest_sp;
    uint32_t latest;      /* the depth of the interpreter's latest native frame, plus one; or 0 */
    bool in_foreign_code; /* inside the innermost entry, some native frame is not the interpreter's
                           */
};

/* Is shown each native frame of the interpreter's own, or of its JIT. */
void pt_interleaver_see(struct pt_interleaver *seen, const struct pt_vm *vm,
                        const struct pt_agent_walk *walk);

/* Inserts @stack, which it may change, or for an empty one a marker. The walk ended at @depth. */
void pt_interleave(const struct pt_interleaver *seen, const struct pt_vm *vm,
                   struct pt_logical_stack *stack, uint32_t depth, bool whole);
void pt_interleaver_reset(struct pt_interleaver *seen);
