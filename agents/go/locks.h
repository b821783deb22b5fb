/* Gives `lock-wait` for goroutines. A Go mutex does not record its holder. */
#pragma once

#include "agents/go/program.h"
#include "agents/lib/lock_poller.h"

/* @program, which is that of @module, must know its semaphores, and last while it is polled. */
void pt_go_poll_locks(struct pt_agent_host *host, struct pt_lock_poller *poller,
                      struct pt_agent_process *process, const struct pt_agent_module *module,
                      const struct pt_go_program *program);
