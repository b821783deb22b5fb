/* The one note for a target whose memory we may not read, whatever runtimes it has. */
#pragma once

#include "src/base/agent.h"

/* For when read_memory() has failed with EPERM. */
void pt_tell_of_closed_memory(struct pt_agent_host *host);
