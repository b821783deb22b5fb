/* The one note for a target whose memory we may not read, whatever runtimes it has. */
#pragma once

#include "src/base/agent.h"

/* For a runtime that loses less than all its frames. It is @text, with the same remedy. */
void pt_tell_of_loss_to_closed_memory(struct pt_agent_host *host, const char *text);

/* For when read_memory() has failed with EPERM. */
void pt_tell_of_closed_memory(struct pt_agent_host *host);
