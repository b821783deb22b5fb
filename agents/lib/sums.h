/* Adds up values that differ only in time, so that a storm of short waits makes few samples. */
#pragma once

#include "src/base/agent.h"

struct pt_sums;

struct pt_sums *pt_sums_create(struct pt_agent_host *host);
void pt_sums_destroy(struct pt_sums *sums);

void pt_sums_add(struct pt_sums *sums, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value);

/* Emits them all. It must be called before any of their threads has ended. */
void pt_sums_flush(struct pt_sums *sums);
