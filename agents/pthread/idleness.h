/* The arithmetic of idleness: how many cores stand idle, given who works and who waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* The threads of one process. Starts as zeros. */
struct pt_process_idleness {
    uint32_t count[PT_ROLES];
    double cpus;
    double idle;     /* cores that it could fill, if it had the machine to itself */
    double stalled;  /* idle core time with none of its threads working, not yet taken */
    double doubtful; /* more of that, which may yet turn out to be a wait for a CPU */
    double noted_at; /* the machine's open_time when that was last brought up to date */
};

/* All crews together, which cannot leave more cores idle than the machine has free. */
struct pt_machine_idleness {
    double cpus;
    uint32_t working;
    double idle;
    uint64_t time;
    double open_time; /* time, slowed down whenever crews want more cores than are free */
};

/* Time never goes back, and starts with the first that is not 0. */
void pt_idleness_advance(struct pt_machine_idleness *cores, uint64_t time);

void pt_idleness_move(struct pt_machine_idleness *cores, struct pt_process_idleness *crew,
                      enum pt_idleness_role from, enum pt_idleness_role to);
void pt_idleness_set_cpus(struct pt_machine_idleness *cores, struct pt_process_idleness *crew,
                          double cpus);

/* The idle cores that each working thread answers for now. */
double pt_idleness_share(const struct pt_machine_idleness *cores,
                         const struct pt_process_idleness *crew);

/* Idle core time for which no thread seemed to work is doubtful, until this keeps or drops it. */
void pt_idleness_judge_stall(const struct pt_machine_idleness *cores,
                             struct pt_process_idleness *crew, bool real);

/* What has been kept since the previous call. */
uint64_t pt_idleness_take_stalled(struct pt_process_idleness *crew);
