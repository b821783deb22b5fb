/* Takes one sample through the walk and the agents into the profile. */
#pragma once

#include "src/pipeline/crew.h"
#include "src/pipeline/host/host.h"

/* Books a PT_EVENT_SAMPLE of @source. True if its like is best handled at once: deep stacks wait
 * for our review, and generated code and agents' frames go stale. */
bool pt_samples_take(struct pt_parts *parts, struct pt_host *host, struct pt_crew *crew,
                     uint32_t source, const struct pt_event *event);
