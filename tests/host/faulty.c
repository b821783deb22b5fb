/* An agent that makes the mistake named in the variable FAULT. */
#include <stdlib.h>
#include <string.h>

#include "src/base/agent.h"

static bool fault_is(const char *name)
{
    const char *fault = getenv("FAULT");

    return fault && strcmp(fault, name) == 0;
}

static void *start(struct pt_agent_host *host)
{
    if (fault_is("start"))
        host->fail(host, "it does not feel like starting", "ask again");
    return host;
}

static void claim_all(void *self, struct pt_agent_process *process,
                      const struct pt_agent_module *module, uint64_t time)
{
    struct pt_agent_host *host = self;

    host->find_thread(host, process, 0);
    host->claim(host, process, module->start, module->end);
    if (fault_is("outside"))
        host->push_native(host, false);
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = self;
    struct pt_agent_frame frame = {.name = fault_is("nameless") ? NULL : "invented"};

    host->push_frame(host, fault_is("id") ? UINT32_MAX / 2 : host->intern_frame(host, &frame));
    if (fault_is("step"))
        host->fail(host, "it lost its way", NULL);
    if (fault_is("crash"))
        *(volatile int *)(walk->pc & 0xff) = 0;
    return PT_AGENT_CALLER; /* without having moved */
}

/* No mistake: an agent may book what is left of a process at its end. */
static void process_end(void *self, struct pt_agent_process *process)
{
    struct pt_agent_host *host = self;

    if (host->find_thread(host, process, 0)->process != process)
        abort();
}

const struct pt_agent pt_agent = {
    .version = PT_AGENT_VERSION + VERSIONS_AHEAD,
    .name = "faulty",
    .start = start,
    .process_end = process_end,
    .module = claim_all,
    .step = step,
};
