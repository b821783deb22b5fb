/* One process's entered methods, from its collector's log: their counts, and each thread's stack of
 * them over time. Threads go by the ids that they know themselves by. */
#pragma once

#include "agents/jit/ijit/log.h"
#include "agents/jit/sink.h"

struct pt_jit_calls;

/* Borrows @fd. With @from_now, what the log holds already was counted for someone else. */
struct pt_jit_calls *pt_jit_calls_create(struct pt_jit_sink sink, int fd,
                                         const struct pt_ijit_header *header, bool from_now);
void pt_jit_calls_destroy(struct pt_jit_calls *calls); /* NULL is fine */

/* For the caller to fill: a method's key to its name, which the table frees. */
GHashTable *pt_jit_calls_names(struct pt_jit_calls *calls);

/* Reads what @header announces, once the names have been read as far. The samples have reached
 * @time. */
void pt_jit_calls_read(struct pt_jit_calls *calls, const struct pt_ijit_header *header,
                       uint64_t time);

/* Emits the new calls of @threads, which maps an id to its struct pt_agent_thread. */
void pt_jit_calls_emit(struct pt_jit_calls *calls, pt_agent_metric_id metric, GHashTable *threads);

/* The thread's innermost entered method at @time, or 0. Times must not go back. */
uint32_t pt_jit_calls_node_at(struct pt_jit_calls *calls, uint32_t tid, uint64_t time);

/* Within step(): pushes the frames from @node outwards. */
void pt_jit_calls_push(const struct pt_jit_calls *calls, uint32_t node);
