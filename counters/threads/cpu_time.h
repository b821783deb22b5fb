/* The target's real CPU time, from the scheduler's clocks: the yardstick for what samples saw. */
#pragma once

#include "counters/threads/thread_list.h"

/* Clocks and counters that are read at different moments can seem to run backwards. */
static inline uint64_t pt_excess(uint64_t amount, uint64_t base)
{
    return amount > base ? amount - base : 0;
}

struct pt_cpu_meter {
    struct pt_thread_list *thread_list;
    uint64_t polled_at;
    uint64_t interval;          /* since the poll before that */
    uint64_t own_children_time; /* a launched command's clock ends up here once it is waited for */
    uint64_t used;              /* by the latest poll */
    uint64_t total;             /* by all polls */
    uint64_t anticipated; /* of that, what a parent's account may yet bring at the next poll */

    /* As of pt_cpu_meter_align. */
    uint64_t aligned_total;
    uint64_t aligned_run_time;
    uint64_t aligned_stolen;
};

/* Counts from now on. */
void pt_cpu_meter_start(struct pt_cpu_meter *meter, struct pt_thread_list *list);

/* Emits PT_EVENT_CPU_TIME for the time since the previous poll. On the way it finds the threads
 * that came or went without a record; new ones count as covered if @covered says so. */
void pt_cpu_meter_poll(struct pt_cpu_meter *meter, bool covered);

/* A process that nobody waits for takes its clock with it, but the events that it inherited keep
 * its run time. Align whenever they have been opened. After a poll, make up for what the clocks
 * lack of the @run_time that was read before it. */
void pt_cpu_meter_align(struct pt_cpu_meter *meter, uint64_t run_time);
void pt_cpu_meter_make_up(struct pt_cpu_meter *meter, uint64_t run_time);

/* Notes that a sample of @thread stood for @run_time. */
void pt_cpu_meter_count_sample(struct pt_listed_thread *thread, uint64_t run_time);

/* How much of its recent CPU time @process spent outside the kernel, from 0 to 1. */
double pt_cpu_meter_user_share(const struct pt_listed_process *process);
