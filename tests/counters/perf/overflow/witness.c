/* An agent with a program of its own in each overflow. It books each sample by what that wrote. */
#include "tests/counters/perf/overflow/witness.h"

#include "src/base/agent.h"
#include "witness.skel.h"

static struct witness_bpf *program;
static pt_agent_metric_id own, foreign, silent;
static __u64 latest_serial;

static void *start(struct pt_agent_host *host)
{
    own = host->add_metric(host, "own", PT_AGENT_COUNT);
    foreign = host->add_metric(host, "foreign", PT_AGENT_COUNT);
    silent = host->add_metric(host, "silent", PT_AGENT_COUNT);
    return host;
}

static void finish(void *self)
{
    witness_bpf__destroy(program);
}

static void load(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_agent_host *host = self;

    if (program)
        return;
    program = witness_bpf__open();
    if (!program || bpf_map__reuse_fd(program->maps.output, host->overflow_output(host)) ||
        witness_bpf__load(program) ||
        !host->run_at_overflow(host, bpf_program__fd(program->progs.testify)))
        host->fail(host, "its program does not run", NULL);
    else if (!host->run_at_overflow(host, bpf_program__fd(program->progs.testify)))
        host->note(host, false, "the witness is in, and a second is refused", NULL);
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct pt_agent_host *host = self;
    uint32_t size;
    const struct testimony *testimony = host->overflow_bytes(host, &size);
    struct pt_agent_value value = {silent, taken->context, .time = taken->time, .value = 1};

    if (testimony) {
        bool fits = size >= sizeof(*testimony) && testimony->pc == taken->ip &&
                    testimony->serial > latest_serial;

        value.metric = fits ? own : foreign;
        latest_serial = testimony->serial;
    }
    host->emit(host, thread, &value);
}

const struct pt_agent pt_agent = {
    .version = PT_AGENT_VERSION,
    .name = "witness",
    .start = start,
    .finish = finish,
    .process_start = load,
    .sample = sample,
};
