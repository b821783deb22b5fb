/* A ring that fills to its end drops the records of mappings too, and an address may then belong to
 * other code than we think. Later events are held back until /proc has been read, so that whatever
 * has changed meanwhile can be called unknown. */
#pragma once

#include "counters/threads/thread_list.h"

struct pt_lost_mappings {
    GArray *recent; /* the files' code that records have mapped since the horizon */
};

void pt_lost_mappings_init(struct pt_lost_mappings *lost);
void pt_lost_mappings_deinit(struct pt_lost_mappings *lost);

/* Takes each record of a mapping, and each new horizon. */
void pt_lost_mappings_note(struct pt_lost_mappings *lost, const struct pt_event *event);
void pt_lost_mappings_pass(struct pt_lost_mappings *lost, uint64_t horizon);

/* Emits each process's mappings twice: in doubt from @horizon on, and as certain from now. */
void pt_lost_mappings_reread(struct pt_lost_mappings *lost, struct pt_thread_list *list,
                             uint64_t horizon);
