/* record --last: keeps the latest stretch of a run in memory, and saves it on SIGUSR2 and at the
 * end.
 */
#pragma once

#include "cli/run.h"

/* Takes SIGUSR2 from now on. */
void pt_flight_recorder_listen(void);

/* Whether SIGUSR2 has come since the last call. */
bool pt_flight_recorder_is_asked(void);

/* Saves under a numbered name that no file has. A failure is told, and the run goes on. */
void pt_flight_recorder_save(struct pt_run *run, uint32_t *next_number);

/* Saves under the output's own name. Sampling has stopped. */
struct pt_error *pt_flight_recorder_finish(struct pt_run *run);
