/* The agent that tells which code keeps threads waiting. See docs/internals/lock-blame.md. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_pthread_agent;

/* It must start after that one, since it measures only what that cannot. */
extern const struct pt_agent pt_locks_agent;
