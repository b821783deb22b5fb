/* Names and unwinds the frames of a running HotSpot JVM. See docs/internals/agents.md. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_hotspot_agent;
