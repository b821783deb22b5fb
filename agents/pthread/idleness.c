#include "agents/pthread/idleness.h"

#include <glib.h>

/* The part of the cores that crews could fill which no other crew is using. */
static double open_part(const struct pt_machine_idleness *cores)
{
    double unused = MAX(cores->cpus - cores->working, 0);

    return cores->idle > unused ? unused / cores->idle : 1;
}

void pt_idleness_advance(struct pt_machine_idleness *cores, uint64_t time)
{
    if (time <= cores->time)
        return;
    if (cores->time)
        cores->open_time += (double)(time - cores->time) * open_part(cores);
    cores->time = time;
}

static void note_stall(const struct pt_machine_idleness *cores, struct pt_process_idleness *crew)
{
    if (crew->count[PT_ROLE_WAITING] && !crew->count[PT_ROLE_WORKING] &&
        !crew->count[PT_ROLE_PREEMPTED_SPINNER])
        crew->doubtful += crew->idle * (cores->open_time - crew->noted_at);
    crew->noted_at = cores->open_time;
}

static void count_idle(struct pt_machine_idleness *cores, struct pt_process_idleness *crew)
{
    double unused = MAX(crew->cpus - crew->count[PT_ROLE_WORKING], 0);
    uint32_t waiting = crew->count[PT_ROLE_WAITING] + crew->count[PT_ROLE_PREEMPTED_SPINNER] +
                       crew->count[PT_ROLE_TIMED_WAIT];
    double idle = MIN(waiting, unused);

    cores->idle += idle - crew->idle;
    crew->idle = idle;
}

void pt_idleness_move(struct pt_machine_idleness *cores, struct pt_process_idleness *crew,
                      enum pt_idleness_role from, enum pt_idleness_role to)
{
    note_stall(cores, crew);
    crew->count[from] -= from != PT_ROLE_NONE;
    crew->count[to] += to != PT_ROLE_NONE;
    cores->working += (to == PT_ROLE_WORKING) - (from == PT_ROLE_WORKING);
    count_idle(cores, crew);
}

void pt_idleness_set_cpus(struct pt_machine_idleness *cores, struct pt_process_idleness *crew,
                          double cpus)
{
    note_stall(cores, crew);
    crew->cpus = cpus;
    count_idle(cores, crew);
}

double pt_idleness_share(const struct pt_machine_idleness *cores,
                         const struct pt_process_idleness *crew)
{
    uint32_t working = crew->count[PT_ROLE_WORKING];

    return working ? crew->idle * open_part(cores) / working : 0;
}

void pt_idleness_judge_stall(const struct pt_machine_idleness *cores,
                             struct pt_process_idleness *crew, bool real)
{
    note_stall(cores, crew);
    crew->stalled += real ? crew->doubtful : 0;
    crew->doubtful = 0;
}

uint64_t pt_idleness_take_stalled(struct pt_process_idleness *crew)
{
    uint64_t stalled = (uint64_t)crew->stalled;

    crew->stalled = 0;
    return stalled;
}
