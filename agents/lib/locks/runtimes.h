/* The runtimes that build locks of their own out of conditions, semaphores or parked threads. What
 * their native code waits on says nothing of those. */
#pragma once

#include "src/base/agent.h"

/* The runtime that a module of this name is, as follow_locks() takes it; or NULL. */
const char *pt_runtime_named(const char *module_name);

/* The same for a module of any name. It may search the symbols. */
const char *pt_runtime_in(struct pt_agent_host *host, const struct pt_agent_module *module);
