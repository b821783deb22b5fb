/* Services for an agent that runs a program of its own in each overflow. */
#include "src/host/hosted_agent.h"

#include <errno.h>

static int overflow_output(struct pt_agent_host *services)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    const struct pt_overflow_handler *overflow = hosted->host->overflow;

    if (!overflow || overflow->absence)
        return -1;
    hosted->overflow_slot = hosted->overflow_slot ?: ++hosted->host->overflow_slots;
    return overflow->agent_output(overflow, hosted->overflow_slot - 1);
}

/* With a NULL @process, it runs for those that have no program. */
static bool run_at_overflow_for(struct pt_agent_host *services,
                                const struct pt_agent_process *process, int program_fd)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    struct pt_overflow_handler *overflow = hosted->host->overflow;
    GHashTable *served = hosted->host->served_at_overflow;
    struct pt_task_process *wanted = process ? pt_process_of(process) : NULL;
    uint32_t pid = process ? process->pid : 0;
    void *holder;

    /* One that holds only the same pid has ended. */
    if (g_hash_table_lookup_extended(served, GUINT_TO_POINTER(pid), NULL, &holder) &&
        holder == wanted) {
        errno = EBUSY;
        return false;
    }
    if (program_fd < 0 || overflow_output(services) < 0 ||
        !overflow->run_agent(overflow, pid, hosted->overflow_slot - 1, program_fd))
        return false;
    g_hash_table_insert(served, GUINT_TO_POINTER(pid), wanted);
    return true;
}

static bool run_at_overflow(struct pt_agent_host *services, int program_fd)
{
    return run_at_overflow_for(services, NULL, program_fd);
}

void pt_host_stop_at_overflow(struct pt_host *host, const struct pt_task_process *process)
{
    if (g_hash_table_lookup(host->served_at_overflow, GUINT_TO_POINTER(process->pid)) != process)
        return;
    g_hash_table_remove(host->served_at_overflow, GUINT_TO_POINTER(process->pid));
    host->overflow->run_agent(host->overflow, process->pid, 0, -1);
}

static const void *overflow_bytes(struct pt_agent_host *services, uint32_t *size)
{
    const struct pt_sample_event *sample = pt_host_own_worker(pt_hosted_of(services)->host)->sample;
    bool is_own = sample && sample->overflow_slot + 1U == pt_hosted_of(services)->overflow_slot;

    *size = is_own ? sample->overflow_size : 0;
    return *size ? sample->overflow_bytes : NULL;
}

void pt_offer_overflow_services(struct pt_agent_host *services)
{
    services->overflow_output = overflow_output;
    services->run_at_overflow = run_at_overflow;
    services->run_at_overflow_for = run_at_overflow_for;
    services->overflow_bytes = overflow_bytes;
}
