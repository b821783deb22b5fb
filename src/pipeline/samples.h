/* Takes one sample through the walk and the agents into the profile. */
#pragma once

#include "src/host/host.h"
#include "src/stack/unwind_workers.h"

/* Books a PT_EVENT_SAMPLE of @source. True if its like is best handled at once: deep stacks wait
 * for our review, and generated code and agents' frames go stale. */
bool pt_samples_take(struct pt_parts *parts, struct pt_host *host, struct pt_unwind_workers *crew,
                     uint32_t source, const struct pt_event *event);
