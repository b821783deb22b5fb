/* Waits out a run that has no screen. */
#pragma once

#include "cli/run.h"

/* Called now and then while the run lasts. It may set *next, the time of its next call, which is
 * otherwise a second on. An error ends the run. */
typedef struct pt_error *pt_tick_fn(struct pt_run *run, void *user, uint64_t *next);

/* Returns when the target or the duration ends, or a signal asks for the end, with sampling
 * stopped. *ending_signal becomes that signal, or 0. @tick may be NULL. */
struct pt_error *pt_await_end(struct pt_run *run, pt_tick_fn *tick, void *user, int *ending_signal);

/* Waits until @deadline for the launched command to end, or for a signal. @launch may be NULL. */
void pt_await_command(const struct pt_launch *launch, uint64_t deadline);

/* Ctrl-C has reached the command too, so after that signal it gets a moment to end. */
void pt_await_interrupted_command(const struct pt_launch *launch, int ending_signal);
