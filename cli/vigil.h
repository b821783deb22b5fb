/* Waits out a run that has no screen. */
#pragma once

#include "cli/run.h"

/* Called now and then while the run lasts. It may set *next, the time of its next call, which is
 * otherwise a second on. An error ends the run. */
typedef struct pt_error *pt_tick_fn(struct pt_run *run, void *user, uint64_t *next);

/* Returns when the target or the duration ends, or a signal asks for the end, with sampling
 * stopped. *ending_signal becomes that signal, or 0. */
struct pt_error *pt_vigil_keep(struct pt_run *run, pt_tick_fn *tick, void *user,
                               int *ending_signal);

/* Waits up to @timeout nanoseconds for the launched command to end, or for a signal. */
void pt_vigil_await_command(struct pt_run *run, uint64_t timeout);

/* Ctrl-C is an ordinary way to finish. Other signals give the status that a shell would. */
int pt_status_after_signal(int ending_signal);
