/* The arithmetic of idleness: how many cores stand idle, given who works and who waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum pt_crew_role {
    PT_CREW_NEITHER,
    PT_CREW_WORKING,
    PT_CREW_WAITING,
    /* Was preempted as it spun. It waits, but if nobody works it may be the one that could. */
    PT_CREW_INTERRUPTED,
    /* Waits with a timeout. If nobody works and all who wait do so, they are only asleep. */
    PT_CREW_DOZING,
    PT_CREW_ROLES
};

/* The threads of one process. Starts as zeros. */
struct pt_crew {
    uint32_t count[PT_CREW_ROLES];
    double cpus;
    double idle;     /* cores that it could fill, if it had the machine to itself */
    double stalled;  /* idle core time with none of its threads working, not yet taken */
    double doubtful; /* more of that, which may yet turn out to be a wait for a CPU */
    double noted_at; /* the machine's open_time when that was last brought up to date */
};

/* All crews together, which cannot leave more cores idle than the machine has free. */
struct pt_cores {
    double cpus;
    uint32_t working;
    double idle;
    uint64_t time;
    double open_time; /* time, slowed down whenever crews want more cores than are free */
};

/* Time never goes back, and starts with the first that is not 0. */
void pt_cores_advance(struct pt_cores *cores, uint64_t time);

void pt_crew_move(struct pt_cores *cores, struct pt_crew *crew, enum pt_crew_role from,
                  enum pt_crew_role to);
void pt_crew_set_cpus(struct pt_cores *cores, struct pt_crew *crew, double cpus);

/* The idle cores that each working thread answers for now. */
double pt_crew_share(const struct pt_cores *cores, const struct pt_crew *crew);

/* Idle core time for which no thread seemed to work is doubtful, until this keeps or drops it. */
void pt_crew_judge_stall(const struct pt_cores *cores, struct pt_crew *crew, bool real);

/* What has been kept since the previous call. */
uint64_t pt_crew_take_stalled(struct pt_crew *crew);
