/* With privileges, gets the Python stack of each block whose native stack is taken. */
#pragma once

#include "src/base/agent.h"

/* NULL if it cannot be done, and then the user has been told. @vms_fd is struct pt_capture's. */
struct pt_python_blocks *pt_python_blocks_create(struct pt_agent_host *host, int vms_fd);
void pt_python_blocks_destroy(struct pt_python_blocks *blocks);

/* Within listen(): posts the stacks for pt_capture_take(), and gives what listen() is to return. */
uint64_t pt_python_blocks_drain(struct pt_python_blocks *blocks, struct pt_agent_outbox *outbox);
