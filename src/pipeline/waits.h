/* Pairs each thread's block with its wake-up, into a row of PT_LOG_WAITS. */
#pragma once

#include "src/host/host.h"

struct pt_waits {
    const struct pt_target *target;
    GHashTable *open; /* a task to the row of its wait, whose time is still the start */
    uint32_t source;  /* of the latest block */
};

void pt_waits_init(struct pt_waits *waits, const struct pt_target *target);
void pt_waits_deinit(struct pt_waits *waits);

/* Applies a PT_EVENT_BLOCK, PT_EVENT_WAKE or PT_EVENT_LOST. */
void pt_waits_apply(struct pt_waits *waits, struct pt_host *host, uint32_t source,
                    const struct pt_event *event);

/* If the thread still waits, that counts up to @time. */
void pt_waits_thread_gone(struct pt_waits *waits, struct pt_task *task, uint64_t time);

/* Needs the profile's lock. */
void pt_waits_renumber(struct pt_waits *waits, const struct pt_renumbering *renumbering);
