/* The agent for CPython. It only reads from outside, so it is always on. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_python_agent;
