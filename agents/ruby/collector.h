/* Puts "[garbage collection]" around the native frames of Ruby's collector. They may have no names,
 * so it goes around the innermost unbroken run of the interpreter's frames. */
#pragma once

#include "agents/ruby/vm.h"

/* What step() has seen of the current walk. It starts as zero. */
struct pt_ruby_collector_frames {
    uint32_t end; /* the depth just outside the run */
    bool is_complete;
};

/* Is shown each frame that step() is. */
void pt_ruby_collector_see(struct pt_ruby_collector_frames *seen, const struct pt_vm *vm,
                           const struct pt_agent_walk *walk);

/* Within walk_end(), once the Ruby frames are in. @raw may be NULL. It resets @seen. */
void pt_ruby_collector_mark(struct pt_ruby_collector_frames *seen, struct pt_agent_host *host,
                            const struct pt_raw_stack *raw);
