/* The agent that counts JRuby's calls exactly. */
#pragma once

#include "src/base/agent.h"
#include "src/base/error.h"

extern const struct pt_agent pt_jruby_agent;

/* NULL if the files that it loads into JRuby are there. */
struct pt_error *pt_jruby_probe(void);
