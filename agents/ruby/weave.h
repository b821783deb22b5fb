/* Puts a sample's Ruby frames among its native ones. Each time that C enters the interpreter, a
 * run of Ruby frames begins; so the runs are paired with the interpreter's native frames. */
#pragma once

#include "agents/ruby/trace.h"
#include "agents/ruby/vm.h"

/* What step() has seen of the current walk. Only .entries needs setting up. */
struct pt_ruby_weave {
    GArray *entries;      /* of uint32_t: the depth at which each run belongs, innermost first */
    uint32_t latest;      /* the depth of the latest of Ruby's own native frames, plus one; or 0 */
    bool in_foreign_code; /* inside the innermost entry, some native frame is not Ruby's */
};

/* Steps through a native frame of Ruby's own, or of its JIT. @native_base is where the fiber's
 * stack begins, or 0. */
enum pt_agent_step pt_ruby_weave_step(struct pt_ruby_weave *weave, const struct pt_ruby_vm *vm,
                                      const struct pt_agent_walk *walk, uint64_t native_base);

/* Inserts @trace, which it may change, or with NULL a marker for the stack that was not had. The
 * walk ended at @depth. */
void pt_ruby_weave_finish(struct pt_ruby_weave *weave, struct pt_agent_host *host,
                          struct pt_ruby_trace *trace, uint32_t depth, bool whole);
void pt_ruby_weave_reset(struct pt_ruby_weave *weave);
