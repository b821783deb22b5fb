/* Threads that unwind samples ahead of their turn, when there are too many for one. The pipeline's
 * own thread still does all else, in order, so they change no stack. */
#pragma once

#include "src/base/agent.h"
#include "src/stack/walker.h"

#define PT_MAX_LOOK_AHEAD 2048 /* events */

struct pt_unwind_workers;

/* How workers get the hooks for a walk. */
struct pt_shared_hooks {
    /* PT_AGENT_ONE_AT_A_TIME also if @task needs none. */
    enum pt_agent_sharing (*sharing)(void *user, const struct pt_task *task);
    const struct pt_walk_hooks *(*begin)(void *user, uint32_t worker,
                                         const struct pt_sample_event *sample);
    void *user;
};

/* Borrows @target. Starts no thread until there is work for it. */
struct pt_unwind_workers *pt_unwind_workers_create(const struct pt_target *target,
                                                   struct pt_shared_hooks hooks);
void pt_unwind_workers_destroy(struct pt_unwind_workers *workers);

/* Unwinds what it can of the @count events that are to be delivered next, of which @backlog are
 * waiting in all, and returns when that is done. */
void pt_unwind_workers_look_ahead(struct pt_unwind_workers *workers,
                                  const struct pt_event *const *events, size_t count,
                                  size_t backlog);

/* What was found for @event, or NULL. Ask for the samples in their order. The result lasts until
 * the next look ahead. */
const struct pt_unwound *pt_unwind_workers_result(struct pt_unwind_workers *workers,
                                                  const struct pt_event *event,
                                                  const struct pt_space *space);
