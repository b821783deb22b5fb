/* The agent that shows CRuby's methods, and counts their calls. See docs/ruby.md. */
#pragma once

#include "src/base/agent.h"

extern const struct pt_agent pt_ruby_agent;
