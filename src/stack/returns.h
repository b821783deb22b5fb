/* The metrics of the return trampoline. */
#pragma once

#include "src/pipeline/parts.h"

/* @with_durations if the samples will stand for run time. */
void pt_returns_add_metrics(const struct pt_parts *parts, bool with_durations);

/* Books a PT_EVENT_RETURN. */
void pt_returns_take(const struct pt_parts *parts, const struct pt_event *event);
