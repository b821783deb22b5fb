/* Tells the host why each thread blocks. A level's word counts first, and then a poll that fell
 * within the block. Blocks that are too short to be polled each get the cause of a recent one like
 * them, as a sample stands for the time around it. */
#pragma once

#include "agents/pthread/thread_states.h"

/* After anything has changed in thread->reported. */
void pt_causes_tell(struct pt_pthread *agent, struct pt_pthread_thread *thread);

/* Takes up thread->polled_cause once the events have reached it. Comes before a change of state. */
void pt_causes_catch_up(struct pt_pthread *agent, struct pt_pthread_thread *thread);

void pt_causes_begin_block(struct pt_pthread *agent, struct pt_pthread_thread *thread);
void pt_causes_end_block(struct pt_pthread *agent, struct pt_pthread_thread *thread);
