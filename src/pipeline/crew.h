/* Threads that unwind samples ahead of their turn, when there are too many for one. The pipeline's
 * own thread still does all else, in order, so the profile is the same with any number of them. */
#pragma once

#include "src/pipeline/queue.h"
#include "src/pipeline/walker.h"

struct pt_crew;

/* Borrows @tasks. Starts no thread until there is work for it. */
struct pt_crew *pt_crew_create(struct pt_tasks *tasks);
void pt_crew_destroy(struct pt_crew *crew);

/* Unwinds what it can of the @count events that are to be delivered next, of which @backlog are
 * waiting in all, and returns when that is done. */
void pt_crew_look_ahead(struct pt_crew *crew, const struct pt_event *const *events, size_t count,
                        size_t backlog);

/* What was found for @event, or NULL. Ask for the samples in their order. The result lasts until
 * the next look ahead. */
const struct pt_unwound *pt_crew_result(struct pt_crew *crew, const struct pt_event *event,
                                        const struct pt_space *space);
