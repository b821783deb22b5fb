/* The names of Node's worker threads, which the kernel has not at all, or cut short. */
#pragma once

#include "agents/node/v8.h"

/* Within step(): the frame of Worker::Run on @thread lies from @start up to @end. */
void pt_node_name_worker(struct pt_v8 *v8, struct pt_agent_thread *thread, uint64_t start,
                         uint64_t end);
