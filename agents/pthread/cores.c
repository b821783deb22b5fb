#include "agents/pthread/cores.h"

#include <glib.h>

/* The part of the cores that crews could fill which no other crew is using. */
static double open_part(const struct pt_cores *cores)
{
    double unused = MAX(cores->cpus - cores->working, 0);

    return cores->idle > unused ? unused / cores->idle : 1;
}

void pt_cores_advance(struct pt_cores *cores, uint64_t time)
{
    if (time <= cores->time)
        return;
    if (cores->time)
        cores->open_time += (double)(time - cores->time) * open_part(cores);
    cores->time = time;
}

static void note_stall(const struct pt_cores *cores, struct pt_crew *crew)
{
    if (crew->count[PT_CREW_WAITING] && !crew->count[PT_CREW_WORKING] &&
        !crew->count[PT_CREW_INTERRUPTED])
        crew->doubtful += crew->idle * (cores->open_time - crew->noted_at);
    crew->noted_at = cores->open_time;
}

static void count_idle(struct pt_cores *cores, struct pt_crew *crew)
{
    double unused = MAX(crew->cpus - crew->count[PT_CREW_WORKING], 0);
    uint32_t waiting = crew->count[PT_CREW_WAITING] + crew->count[PT_CREW_INTERRUPTED] +
                       crew->count[PT_CREW_DOZING];
    double idle = MIN(waiting, unused);

    cores->idle += idle - crew->idle;
    crew->idle = idle;
}

void pt_crew_move(struct pt_cores *cores, struct pt_crew *crew, enum pt_crew_role from,
                  enum pt_crew_role to)
{
    note_stall(cores, crew);
    crew->count[from] -= from != PT_CREW_NEITHER;
    crew->count[to] += to != PT_CREW_NEITHER;
    cores->working += (to == PT_CREW_WORKING) - (from == PT_CREW_WORKING);
    count_idle(cores, crew);
}

void pt_crew_set_cpus(struct pt_cores *cores, struct pt_crew *crew, double cpus)
{
    note_stall(cores, crew);
    crew->cpus = cpus;
    count_idle(cores, crew);
}

double pt_crew_share(const struct pt_cores *cores, const struct pt_crew *crew)
{
    uint32_t working = crew->count[PT_CREW_WORKING];

    return working ? crew->idle * open_part(cores) / working : 0;
}

void pt_crew_judge_stall(const struct pt_cores *cores, struct pt_crew *crew, bool real)
{
    note_stall(cores, crew);
    crew->stalled += real ? crew->doubtful : 0;
    crew->doubtful = 0;
}

uint64_t pt_crew_take_stalled(struct pt_crew *crew)
{
    uint64_t stalled = (uint64_t)crew->stalled;

    crew->stalled = 0;
    return stalled;
}
