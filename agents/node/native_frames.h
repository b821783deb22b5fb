/* The C++ frames of the file that has V8. */
#pragma once

#include "agents/node/v8.h"

/* V8's own are glue, and Node's and its libraries' are not. */
enum pt_agent_step pt_v8_step_native(struct pt_v8 *v8, const struct pt_agent_walk *walk,
                                     const struct pt_agent_module *module);

/* Marks the collector's frames, if the walk had any. */
void pt_v8_mark_collector(struct pt_v8 *v8);
