/* Steps through the frames of V8's generated code. */
#pragma once

#include "agents/node/v8.h"

/* The walk's pc has @elf_addr in the file, which V8 may map more than once. */
enum pt_agent_step pt_v8_step_builtin(struct pt_v8 *v8, const struct pt_agent_walk *walk,
                                      uint64_t elf_addr);

/* For code without a file. */
enum pt_agent_step pt_v8_step_compiled(struct pt_v8 *v8, const struct pt_agent_walk *walk);
