#include "agents/python/agent.h"

#include "agents/lib/interpreter_agent.h"
#include "agents/lib/locks/metrics.h"
#include "agents/python/blocks.h"
#include "agents/python/correction.h"
#include "agents/python/gil.h"
#include "agents/python/thread_names.h"
#include "agents/python/walk.h"

/* A process's data is its struct pt_python_vm. */
struct python_agent {
    struct pt_interpreter_agent base;
    struct pt_python_walker walker;
    struct pt_lock_poller *poller;
    struct pt_late_reader *polling_reader;
    struct pt_python_blocks *_Atomic blocks; /* or NULL */
    bool has_tried_blocks;
    uint64_t horizon; /* what listen() last gave */
};

static void *start(struct pt_agent_host *host)
{
    struct python_agent *agent = pt_interpreter_start(&pt_python_interpreter, host, sizeof(*agent));

    if (!agent)
        return NULL;
    pt_python_walker_init(&agent->walker);
    agent->poller = pt_lock_poller_create(host);
    agent->polling_reader = pt_late_reader_create(&pt_python_interpreter);
    return agent;
}

static void finish(void *self)
{
    struct python_agent *agent = self;

#ifdef PT_HAVE_BPF
    if (agent->blocks)
        pt_python_blocks_destroy(agent->blocks);
#endif
    pt_lock_poller_destroy(agent->poller);
    pt_late_reader_destroy(agent->polling_reader);
    pt_python_walker_deinit(&agent->walker);
    pt_interpreter_finish(agent);
}

static void follow_blocks(struct python_agent *agent)
{
#ifdef PT_HAVE_BPF
    struct pt_agent_host *host = agent->base.host;

    if (agent->has_tried_blocks || agent->base.capture.vms_fd < 0 ||
        !*host->fact(host, PT_TRACED_FUTEXES_FACT))
        return;
    agent->has_tried_blocks = true;
    agent->blocks = pt_python_blocks_create(host, agent->base.capture.vms_fd);
    host->start_listening(host);
#endif
}

static void follow(struct python_agent *agent, struct pt_python_vm *vm)
{
    if (!vm || vm->is_followed || vm->base.state != PT_VM_READABLE)
        return;
    vm->is_followed = true;
    follow_blocks(agent);
    pt_python_poll_gil(vm, agent->poller, agent->polling_reader);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    pt_interpreter_module(self, process, mapped, time);
    follow(self, process->data);
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct python_agent *agent = self;
    struct pt_python_vm *vm = process->data;

    pt_lock_poller_remove(agent->poller, process);
    if (vm) {
        g_clear_pointer(&vm->codes, pt_python_codes_destroy);
        g_clear_pointer(&vm->corrector, pt_python_corrector_destroy);
        g_clear_pointer(&vm->votes, pt_python_votes_destroy);
        g_clear_pointer(&vm->thread_names, pt_python_thread_names_destroy);
    }
    pt_interpreter_process_end(agent, process);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    process_end(self, process);
}

static void after_batch(void *self, uint64_t time)
{
    struct python_agent *agent = self;
    GHashTableIter each;
    struct pt_python_vm *vm;

    pt_interpreter_after_batch(agent, time);
    g_hash_table_iter_init(&each, agent->base.vms);
    while (g_hash_table_iter_next(&each, NULL, (void **)&vm)) {
        follow(agent, vm);
        if (vm->base.state == PT_VM_READABLE)
            pt_python_name_threads(vm);
    }
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    return pt_python_step(walk->thread->process->data,
                          &((struct python_agent *)self)->walker.native, walk);
}

static void walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct python_agent *agent = self;

    pt_python_end_walk(&agent->walker, &agent->base.capture, walk, whole);
}

static void message(void *self, struct pt_agent_thread *thread, const struct pt_agent_message *news)
{
    if (!pt_lock_poller_message(((struct python_agent *)self)->poller, thread->process, news))
        pt_interpreter_message(self, thread, news);
}

static uint64_t poll_and_drain(void *self, struct pt_agent_outbox *outbox)
{
    struct python_agent *agent = self;
    uint64_t horizon = pt_lock_poller_listen(agent->poller, outbox);

#ifdef PT_HAVE_BPF
    if (agent->blocks)
        horizon = pt_python_blocks_drain(agent->blocks, outbox);
#endif
    return agent->horizon = MAX(agent->horizon, horizon);
}

const struct pt_agent pt_python_agent = {
    .version = PT_AGENT_VERSION,
    .name = "python",
    .start = start,
    .finish = finish,
    .process_exec = process_exec,
    .process_end = process_end,
    .module = module,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
    .listen = poll_and_drain,
    .message = message,
    .glance = pt_interpreter_glance,
};
