/* Turns the waits for locks that agents report into `lock-wait`, `lock-blame` and deadlocks. */
#pragma once

#include "src/host/hosted_agent.h"

struct pt_lock_waits *pt_lock_waits_create(const struct pt_target *target);
void pt_lock_waits_destroy(struct pt_lock_waits *waits); /* after the tasks have gone */

void pt_offer_lock_wait_services(struct pt_agent_host *services);

/* A party that was running is charged at its next sample, which this tells of. */
void pt_lock_waits_sample(struct pt_lock_waits *waits, struct pt_task *task,
                          pt_agent_context_id context);

void pt_lock_waits_after_batch(struct pt_lock_waits *waits, uint64_t time);
void pt_lock_waits_thread_gone(struct pt_lock_waits *waits, struct pt_task *task);
void pt_lock_waits_renumber(struct pt_lock_waits *waits, struct pt_renumbering *renumbering);
