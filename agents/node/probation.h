/* An object that is first read after a sample may have taken the place of the one that ran. That
 * needs a full collection in between, so its frames stay unknown if the heap shows one. Otherwise
 * they wait for their names until the samples have caught up with the read, and show none either.
 */
#pragma once

#include "agents/node/v8.h"

#define PT_V8_UNKNOWN_FRAME                                                                        \
    (&(const struct pt_agent_frame){.name = "[unknown JavaScript]", .module = PT_V8_MODULE})

struct pt_v8_probation *pt_v8_probation_create(void);
void pt_v8_probation_destroy(struct pt_v8 *v8); /* names the frames that wait */

/* What to push for @frame, whose id is @id, if it was found through @record, which was read after
 * the sample. */
pt_agent_frame_id pt_v8_on_probation(struct pt_v8 *v8, const struct pt_v8_record *record,
                                     const struct pt_agent_frame *frame, pt_agent_frame_id id);

/* The sample is in a full collection. */
void pt_v8_see_collection(struct pt_v8 *v8);
uint64_t pt_v8_last_collection(const struct pt_v8 *v8);

/* An object was found gone at @time, which shows a collection even if no sample does. */
void pt_v8_see_change(struct pt_v8 *v8, uint64_t time);

/* All samples up to @time have been seen. */
void pt_v8_probation_advance(struct pt_v8 *v8, uint64_t time);
