/* Writes PT_LOG_WAITS, from which queries work out the critical path. See wait_rows.h for the rows.
 * Functions here take the profile's lock themselves. */
#pragma once

#include "src/target/target.h"

struct pt_waits;

/* Borrows @target, and listens to its threads' spells. */
struct pt_waits *pt_waits_create(const struct pt_target *target);
void pt_waits_destroy(struct pt_waits *waits); /* after the tasks have gone */

/* Names the thread that is followed unless the user chooses another. */
void pt_waits_set_main_thread(struct pt_waits *waits, uint32_t tid);

/* Any event, after the tasks have had it. */
void pt_waits_apply(struct pt_waits *waits, uint32_t source, const struct pt_event *event);

/* Once all events up to @time have come. */
void pt_waits_tick(struct pt_waits *waits, uint64_t time);

/* At the end of the run, before the tasks go. */
void pt_waits_finish(struct pt_waits *waits, uint64_t time);

void pt_waits_thread_gone(struct pt_waits *waits, struct pt_task *task);
