/* Follows each thread's state, and turns it into `idleness`, `off-cpu` and booked time. Every
 * change takes effect at the time that core->cores has reached. */
#pragma once

#include "agents/pthread/core.h"

void pt_states_add_process(struct pt_pthread *core, struct pt_agent_process *shown);
void pt_states_remove_process(struct pt_pthread *core, struct pt_pthread_process *process);
void pt_states_add_thread(struct pt_pthread *core, struct pt_agent_thread *shown);
void pt_states_remove_thread(struct pt_pthread *core, struct pt_pthread_thread *thread);

/* An exec ends every thread but one, and leaves no record of that. */
void pt_states_exec(struct pt_pthread *core, struct pt_pthread_process *process);

void pt_states_move(struct pt_pthread *core, struct pt_pthread_thread *thread,
                    enum pt_sched_state state);
void pt_states_set_polled(struct pt_pthread *core, struct pt_pthread_thread *thread,
                          enum pt_wait_reason reason);

/* Charges the sample its share of the idle cores, unless it caught the thread @spinning. */
void pt_states_take_sample(struct pt_pthread *core, struct pt_pthread_thread *thread,
                           const struct pt_agent_sample *sample, bool spinning);

/* Hands the sums to the profile, if it is time to. */
void pt_states_book(struct pt_pthread *core);
