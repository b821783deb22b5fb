/* The agent that shows CRuby's methods, and counts their calls. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_ruby_agent;
