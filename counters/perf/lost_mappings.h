/* A ring that fills to its end drops the records of mappings too, and an address may then belong to
 * other code than we think. Later events are held back until /proc has been read, so that whatever
 * has changed meanwhile can be called unknown. */
#pragma once

#include "counters/threads/thread_list.h"

/* For the files' code that records have mapped since the horizon. The caller unrefs it. */
GArray *pt_lost_mappings_create(void);

/* Takes each record of a mapping, and each new horizon. */
void pt_lost_mappings_note(GArray *ranges, const struct pt_event *event);
void pt_lost_mappings_pass(GArray *ranges, uint64_t horizon);

/* Emits each process's mappings twice: in doubt from @horizon on, and as certain from now. */
void pt_lost_mappings_reread(GArray *ranges, struct pt_thread_list *list, uint64_t horizon);
