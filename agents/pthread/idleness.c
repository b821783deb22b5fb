#include "agents/pthread/idleness.h"

#include <glib.h>

/* The part of the cores that processes could fill which no other process is using. */
static double free_part(const struct pt_machine_idleness *machine)
{
    double unused = MAX(machine->cpus - machine->working, 0);

    return machine->idle > unused ? unused / machine->idle : 1;
}

void pt_idleness_advance(struct pt_machine_idleness *machine, uint64_t time)
{
    if (time <= machine->time)
        return;
    if (machine->time)
        machine->free_time += (double)(time - machine->time) * free_part(machine);
    machine->time = time;
}

static void count_stall(struct pt_process_idleness *process)
{
    if (process->count[PT_ROLE_WAITING] && !process->count[PT_ROLE_WORKING] &&
        !process->count[PT_ROLE_PREEMPTED_SPINNER])
        process->doubtful += process->idle * (process->machine->free_time - process->counted_at);
    process->counted_at = process->machine->free_time;
}

static void count_idle(struct pt_process_idleness *process)
{
    double unused = MAX(process->cpus - process->count[PT_ROLE_WORKING], 0);
    uint32_t waiting = process->count[PT_ROLE_WAITING] + process->count[PT_ROLE_PREEMPTED_SPINNER] +
                       process->count[PT_ROLE_TIMED_WAIT];
    double idle = MIN(waiting, unused);

    process->machine->idle += idle - process->idle;
    process->idle = idle;
}

void pt_idleness_move(struct pt_process_idleness *process, enum pt_idleness_role from,
                      enum pt_idleness_role to)
{
    count_stall(process);
    process->count[from] -= from != PT_ROLE_NONE;
    process->count[to] += to != PT_ROLE_NONE;
    process->machine->working += (to == PT_ROLE_WORKING) - (from == PT_ROLE_WORKING);
    count_idle(process);
}

void pt_idleness_set_cpus(struct pt_process_idleness *process, double cpus)
{
    count_stall(process);
    process->cpus = cpus;
    count_idle(process);
}

double pt_idleness_share(const struct pt_process_idleness *process)
{
    uint32_t working = process->count[PT_ROLE_WORKING];

    return working ? process->idle * free_part(process->machine) / working : 0;
}

void pt_idleness_charge_sample(const struct pt_process_idleness *process,
                               struct pt_agent_thread *thread, const struct pt_agent_sample *sample)
{
    struct pt_agent_value value = {
        process->machine->metric, sample->context, .time = sample->time,
        .value = (uint64_t)(pt_idleness_share(process) * (double)sample->run_time)};

    if (value.value)
        process->machine->host->emit(process->machine->host, thread, &value);
}

void pt_idleness_judge_stall(struct pt_process_idleness *process, bool real)
{
    count_stall(process);
    process->stalled += real ? process->doubtful : 0;
    process->doubtful = 0;
}

void pt_idleness_charge_stall(struct pt_process_idleness *process, struct pt_agent_process *handle,
                              uint64_t interval)
{
    static const struct pt_agent_frame nothing = {.name = "[nothing running]"};
    struct pt_agent_host *host = process->machine->host;
    uint64_t stalled = (uint64_t)process->stalled;

    process->stalled = 0;
    if (stalled)
        host->emit(host, host->find_thread(host, handle, 0),
                   &(struct pt_agent_value){
                       .metric = process->machine->metric,
                       .context = host->extend_context(host, 0, host->intern_frame(host, &nothing)),
                       .time = process->machine->time,
                       .length = MIN(stalled, interval),
                       .value = stalled});
}
