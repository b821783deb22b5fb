/* The Ruby stack of one sample, named and ready to be woven into the native one. */
#pragma once

#include "agents/ruby/stack.h"
#include "src/base/agent.h"

struct pt_ruby_trace {
    uint32_t count;
    bool whole;
    bool approximate;
    bool runs_are_known; /* called_from_c is what Ruby says, not inferred */
    pt_agent_frame_id frames[PT_RUBY_MAX_FRAMES + 2]; /* innermost first; with room for markers */
    bool called_from_c[PT_RUBY_MAX_FRAMES + 2];       /* the interpreter was entered for it */
};
