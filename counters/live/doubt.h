/* A ring that fills to its end drops the records of mappings too, and an address may then belong to
 * other code than we think. Later events are held back until /proc has been read, so that whatever
 * has changed meanwhile can be called unknown. */
#pragma once

#include "counters/live/census.h"

struct pt_doubt {
    GArray *recent; /* the files' code that records have mapped since the horizon */
};

void pt_doubt_init(struct pt_doubt *doubt);
void pt_doubt_deinit(struct pt_doubt *doubt);

/* Takes each record of a mapping, and each new horizon. */
void pt_doubt_note_mapping(struct pt_doubt *doubt, const struct pt_event *event);
void pt_doubt_pass(struct pt_doubt *doubt, uint64_t horizon);

/* Emits each process's mappings twice: in doubt from @horizon on, and as certain from now. */
void pt_doubt_resolve(struct pt_doubt *doubt, struct pt_census *census, uint64_t horizon);
