/* Threads that unwind samples ahead of their turn, when there are too many for one. The pipeline's
 * own thread still does all else, in order, so the profile is the same with any number of them. */
#pragma once

#include "src/stack/walker.h"

#define PT_MAX_LOOK_AHEAD 2048 /* events */

struct pt_unwind_workers;

/* Borrows @tasks. Starts no thread until there is work for it. */
struct pt_unwind_workers *pt_unwind_workers_create(struct pt_tasks *tasks);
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
