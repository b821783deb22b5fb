/* Makes counters of the events in one of perf's files. A counter's number is its event's index. */
#pragma once

#include "counters/perf_data/description.h"
#include "counters/records/decoder.h"
#include "src/base/source.h"

/* Why the records of the event at @index cannot be read rightly; or NULL. */
const char *pt_recorded_event_obstacle(const struct pt_description *description, uint32_t index);

/* Teaches @decoder the event at @index. */
void pt_recorded_event_register(const struct pt_description *description, uint32_t index,
                                struct pt_decoder *decoder);

/* Emits a PT_EVENT_COUNTER for each event, and for each ratio that they allow. */
void pt_recorded_events_announce(const struct pt_description *description, struct pt_sink *sink,
                                 uint64_t time);
