/* The built-in agent for Go: its switches of stacks, its collector and its mutexes. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_go_agent;
