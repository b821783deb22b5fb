/* Tells the user when a runtime's time has no useful names, and how to get them. */
#pragma once

#include "src/base/agent.h"

#define PT_JIT_HINT_SAMPLES 32

/* For one process. It starts zeroed. */
struct pt_jit_hints {
    const struct pt_jit_runtime *runtime; /* NULL while it is unknown */
    uint32_t seen;
    uint32_t count;
    pt_agent_context_id contexts[PT_JIT_HINT_SAMPLES];
};

void pt_jit_hints_see_module(struct pt_jit_hints *hints, const char *name);
bool pt_jit_hints_is_java(const struct pt_jit_hints *hints);

/* Keeps a few samples, and returns true when there are enough to judge. */
bool pt_jit_hints_see_sample(struct pt_jit_hints *hints, pt_agent_context_id context);

/* Judges and forgets them. @has_names says that the process has a file that may yet name them. */
void pt_jit_hints_give(struct pt_jit_hints *hints, struct pt_agent_host *host, bool has_names);
