/* Counts the cores that stand idle while threads wait, and charges them to the threads that work.
 * That is the metric `idleness`. */
#pragma once

#include "src/base/agent.h"

enum pt_idleness_role {
    PT_ROLE_NONE,
    PT_ROLE_WORKING,
    PT_ROLE_WAITING,
    /* Was preempted as it spun. It waits, but if nobody works it may be the one that could. */
    PT_ROLE_PREEMPTED_SPINNER,
    /* Waits with a timeout. If nobody works and all who wait do so, they are only asleep. */
    PT_ROLE_TIMED_WAIT,
    PT_ROLES
};

/* The threads of one process. All but the machine starts as zeros. */
struct pt_process_idleness {
    struct pt_machine_idleness *machine;
    uint32_t count[PT_ROLES];
    double cpus;
    double idle;       /* cores that it could fill, if it had the machine to itself */
    double stalled;    /* idle core time with none of its threads working, not yet charged */
    double doubtful;   /* more of that, which may yet turn out to be a wait for a CPU */
    double counted_at; /* the machine's free_time when that was last brought up to date */
};

/* All processes together, which cannot leave more cores idle than the machine has free. */
struct pt_machine_idleness {
    struct pt_agent_host *host;
    pt_agent_metric_id metric;
    double cpus;
    uint32_t working;
    double idle;
    uint64_t time;
    double free_time; /* time, slowed down whenever processes want more cores than are free */
};

/* Time never goes back, and starts with the first that is not 0. */
void pt_idleness_advance(struct pt_machine_idleness *machine, uint64_t time);

void pt_idleness_move(struct pt_process_idleness *process, enum pt_idleness_role from,
                      enum pt_idleness_role to);
void pt_idleness_set_cpus(struct pt_process_idleness *process, double cpus);

/* The idle cores that each working thread is charged with now. */
double pt_idleness_share(const struct pt_process_idleness *process);
void pt_idleness_charge_sample(const struct pt_process_idleness *process,
                               struct pt_agent_thread *thread,
                               const struct pt_agent_sample *sample);

/* Idle core time for which no thread seemed to work is doubtful, until this keeps or drops it. */
void pt_idleness_judge_stall(struct pt_process_idleness *process, bool real);
/* Charges what has been kept to `[nothing running]`, over at most the last @interval. */
void pt_idleness_charge_stall(struct pt_process_idleness *process, struct pt_agent_process *handle,
                              uint64_t interval);
