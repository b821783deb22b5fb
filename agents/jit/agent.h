/* Names generated code from what its runtime announces: through iJIT, a jitdump or a perf map. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_jit_agent;
