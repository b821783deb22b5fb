/* Services for an agent that runs a program of its own in each overflow. */
#include "src/host/hosted_agent.h"

static int overflow_output(struct pt_agent_host *services)
{
    const struct pt_overflow *overflow = pt_hosted_of(services)->host->overflow;

    return overflow && !overflow->absence ? overflow->agent_output : -1;
}

static bool run_at_overflow(struct pt_agent_host *services, int program_fd)
{
    struct pt_overflow *overflow = pt_hosted_of(services)->host->overflow;

    return overflow_output(services) >= 0 && overflow->run_agent(overflow, program_fd);
}

static const void *overflow_bytes(struct pt_agent_host *services, uint32_t *size)
{
    const struct pt_sample_event *sample = pt_hosted_of(services)->host->sample;

    *size = sample ? sample->overflow_size : 0;
    return *size ? sample->overflow_bytes : NULL;
}

void pt_offer_overflow_services(struct pt_agent_host *services)
{
    services->overflow_output = overflow_output;
    services->run_at_overflow = run_at_overflow;
    services->overflow_bytes = overflow_bytes;
}
