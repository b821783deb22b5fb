/* Reads the JavaScript frames of Node.js from outside. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_node_agent;
