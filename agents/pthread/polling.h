/* Asks /proc why threads are blocked, and how many CPUs they may use. A poll sees the present,
 * which the events have yet to reach: it is exact for a block that lasts until then, and stands
 * for the shorter ones around it as a sample does. */
#pragma once

#include "agents/pthread/thread_states.h"

/* For when the thread blocks. Does nothing if it was polled lately. */
void pt_polling_ask(struct pt_pthread *agent, struct pt_pthread_thread *thread);

/* For when a process gains a thread, which may run on other CPUs. */
void pt_polling_recount(struct pt_pthread *agent, struct pt_pthread_process *process);

/* After a batch: polls the threads that the events leave in doubt, and corrects their states. */
void pt_polling_round(struct pt_pthread *agent);

/* After records were lost: puts every thread in doubt. */
void pt_polling_doubt_all(struct pt_pthread *agent);
