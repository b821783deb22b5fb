/* Keeps the user told of the runtimes whose locks no agent follows. */
#pragma once

#include "src/host/hosted_agent.h"

struct pt_unseen_locks *pt_unseen_locks_create(struct pt_profile *profile);
void pt_unseen_locks_destroy(struct pt_unseen_locks *unseen);

void pt_offer_unseen_lock_services(struct pt_agent_host *services);

void pt_unseen_locks_after_batch(struct pt_unseen_locks *unseen, uint64_t time);

/* For when the process ends or execs. */
void pt_unseen_locks_end_program(struct pt_unseen_locks *unseen,
                                 const struct pt_task_process *process);
