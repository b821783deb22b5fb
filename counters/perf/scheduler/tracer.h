/* Context switches and wake-ups from a BPF program. With privileges it takes the place of perf's
 * switch records, which tell of no wake-ups and cost the target more. */
#pragma once

#include <stdbool.h>

#include "src/base/error.h"
#include "src/base/event.h"

struct pt_scheduler_tracer;

/* It follows no process yet. For the @whole_machine it follows all, but tells only of wake-ups. */
struct pt_error *pt_scheduler_tracer_create(bool whole_machine, struct pt_scheduler_tracer **ret);
void pt_scheduler_tracer_destroy(struct pt_scheduler_tracer *tracer); /* NULL is fine */

/* Follows a process, and those that it starts from now on. */
void pt_scheduler_tracer_follow(struct pt_scheduler_tracer *tracer, uint32_t pid);
void pt_scheduler_tracer_forget(struct pt_scheduler_tracer *tracer, uint32_t pid);

/* Is readable when it is time to drain. It stays the tracer's. */
int pt_scheduler_tracer_fd(const struct pt_scheduler_tracer *tracer);

/* Gives a PT_EVENT_SWITCH, PT_EVENT_WAKE or PT_EVENT_LOST for all that has been recorded. */
typedef void pt_scheduler_listener(void *context, const struct pt_event *event);
void pt_scheduler_tracer_drain(struct pt_scheduler_tracer *tracer, pt_scheduler_listener *listen,
                               void *context);
