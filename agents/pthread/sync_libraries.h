/* Knows where the C library and the OpenMP runtimes spin, and where they wait at a barrier. */
#pragma once

#include "agents/pthread/blocked_call.h"
#include "agents/pthread/thread_states.h"

struct pt_sync_libraries *pt_sync_libraries_create(struct pt_agent_host *host);
void pt_sync_libraries_destroy(struct pt_sync_libraries *libraries);

bool pt_sync_libraries_is_libc(const char *module_name);
bool pt_sync_libraries_is_openmp(const char *module_name);

void pt_sync_libraries_add_module(struct pt_sync_libraries *libraries,
                                  struct pt_pthread_process *process,
                                  const struct pt_agent_module *module);

/* Sees the frames that pt_sync_libraries_add_module claimed, ahead of the sample that they are of.
 */
void pt_sync_libraries_see_frame(struct pt_sync_libraries *libraries,
                                 const struct pt_agent_walk *walk);

/* Whether the stack of @sample passes through prof-top's own library. */
bool pt_sync_libraries_is_in_preloaded(const struct pt_sync_libraries *libraries,
                                       const struct pt_agent_thread *thread,
                                       const struct pt_agent_sample *sample);

bool pt_sync_libraries_is_spinning(struct pt_sync_libraries *libraries,
                                   const struct pt_pthread_thread *thread,
                                   const struct pt_agent_sample *sample);

/* For a thread that is blocked in a futex. */
bool pt_sync_libraries_at_barrier(struct pt_sync_libraries *libraries,
                                  const struct pt_pthread_process *process,
                                  const struct pt_blocked_call *call);
