/* The metrics of the return trampoline. */
#pragma once

#include "src/target/target.h"

/* @with_durations if the samples will stand for run time. */
void pt_returns_add_metrics(const struct pt_target *target, bool with_durations);

/* Adds the rows of a PT_EVENT_RETURN. */
void pt_returns_take(const struct pt_target *target, const struct pt_event *event);
