/* Where launched programs hand over their collectors' logs. */
#pragma once

#include "src/base/agent.h"

struct pt_jit_inbox;

/* Within start(): names it in the environment. NULL if no socket can be had. */
struct pt_jit_inbox *pt_jit_inbox_create(struct pt_agent_host *host);
void pt_jit_inbox_destroy(struct pt_jit_inbox *inbox); /* NULL is fine */

/* The oldest descriptor that the process has sent, which may be anything; or -1. */
int pt_jit_inbox_take(struct pt_jit_inbox *inbox, uint32_t pid);

/* Drops what has come, and was not taken by the time that the samples reached @time. */
void pt_jit_inbox_tidy(struct pt_jit_inbox *inbox, uint64_t time);
