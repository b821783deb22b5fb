/* Finds the threads that wait for monitors and for the locks of java.util.concurrent, and who holds
 * those. Each poll also gives the threads their names. */
#pragma once

#include "agents/hotspot/jvm.h"
#include "agents/lib/lock_poller.h"

/* @jvm must last until the process is removed from @poller. */
void pt_jvm_poll_locks(struct pt_jvm *jvm, struct pt_lock_poller *poller,
                       struct pt_agent_process *process);
