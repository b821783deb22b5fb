/*
 * Shares one lock's waiting out among the stacks that were seen to hold it.
 *
 * The amount of waiting is exact, and all of it is blamed. Who gets it is an estimate: a hold that
 * is shorter than the sampling period mostly contains no sample, so one that does stands for those
 * that do not; and while the lock passes to a woken waiter, nobody holds it. So holders gather
 * weights, and the waiting is shared out by those.
 */
#pragma once

#include "agents/lib/locks/holder_history.h"

struct pt_blame_weights;

struct pt_lock_charge {
    bool blame;   /* or else a wait */
    uint32_t tid; /* 0, with no context, for an unknown holder */
    pt_agent_context_id context;
    uint64_t amount;
};

struct pt_blame_weights *pt_blame_weights_create(void);
void pt_blame_weights_destroy(struct pt_blame_weights *weights);

void pt_blame_weights_add_wait(struct pt_blame_weights *weights, uint32_t tid,
                               pt_agent_context_id context, uint64_t length);

/* Others waited for @waited in all while @tid held the lock for @length, and was in @spans. The
 * CPU is sampled once a @period, which is 0 if it is not sampled by time at all. */
void pt_blame_weights_add_hold(struct pt_blame_weights *weights, uint32_t tid, const GArray *spans,
                               uint64_t length, uint64_t waited, uint64_t period);

/* Appends to @charges all that has come since the previous call. Blame for @unfinished, the
 * waiting in a hold that is yet to be added, is held back. Unless it is the @last chance, so is all
 * blame while no holder has been seen, and the result says whether that is so. */
bool pt_blame_weights_share_out(struct pt_blame_weights *weights, uint64_t unfinished, bool last,
                                GArray *charges);
