/* Knows where the C library and the OpenMP runtimes spin, and where they wait at a barrier. */
#pragma once

#include "agents/pthread/blocked_call.h"
#include "agents/pthread/core.h"

struct pt_runtimes *pt_runtimes_create(struct pt_agent_host *host);
void pt_runtimes_destroy(struct pt_runtimes *runtimes);

bool pt_runtimes_is_openmp(const char *module_name);

void pt_runtimes_add_module(struct pt_runtimes *runtimes, struct pt_pthread_process *process,
                            const struct pt_agent_module *module);

/* Sees the frames that pt_runtimes_add_module claimed, ahead of the sample that they are of. */
void pt_runtimes_see_frame(struct pt_runtimes *runtimes, const struct pt_agent_walk *walk);

bool pt_runtimes_is_spinning(struct pt_runtimes *runtimes, const struct pt_pthread_thread *thread,
                             const struct pt_agent_sample *sample);

/* For a thread that is blocked in a futex. */
bool pt_runtimes_at_barrier(struct pt_runtimes *runtimes, const struct pt_pthread_process *process,
                            const struct pt_blocked_call *call);
