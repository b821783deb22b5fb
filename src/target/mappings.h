/* Keeps each process's address space, and its table of generated code, up to date. */
#pragma once

#include "src/pipeline/parts.h"

/* Applies a PT_EVENT_MAPPING. */
/* False if the event only made its range unknown. */
bool pt_mappings_take(const struct pt_parts *parts, const struct pt_event *event);

/* After the tasks have applied @event. A child may run what its parent generated, and nothing of
 * that outlives an exec. */
void pt_mappings_follow_task(const struct pt_parts *parts, const struct pt_event *event);
