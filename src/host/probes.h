/* Static probes (USDT) in the target, whose hits become messages for agents. For this folder only.
 * The kernel takes each probe out, and lowers its semaphore, when we close it or die. */
#pragma once

#include "src/host/hosted_agent.h"

void pt_offer_probe_services(struct pt_agent_host *services);

/* Takes out those of a process that has ended or called exec. */
void pt_probes_detach(struct pt_host *host, uint32_t pid);
