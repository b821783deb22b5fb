/* Decodes what the filter writes about the target's threads, names and mappings. */
#pragma once

#include <linux/perf_event.h>

#include "counters/perf/filter/records.h"
#include "src/base/event.h"

struct pt_side_band_text {
    char bytes[PT_SIDE_BAND_PATH + 2 * PT_SIDE_BAND_NAME_SIZE];
};

/* @record is a raw sample of the output event. @event borrows from it and from @text. */
void pt_side_band_decode(const struct perf_event_header *record, struct pt_side_band_text *text,
                         struct pt_event *event);
