#include "agents/python/agent.h"

#include "agents/lib/interpreter_agent.h"
#include "agents/python/command.h"
#include "agents/python/gil.h"
#include "agents/python/thread_names.h"
#include "agents/python/walk.h"

/* A process's data is its struct pt_python_vm. */
struct python_agent {
    struct pt_interpreter_agent base;
    struct pt_python_walker *walkers[PT_AGENT_MAX_WORKERS]; /* each once it is needed */
    struct pt_late_reader *polling_reader;
    bool has_seen_command;
};

static void *start(struct pt_agent_host *host)
{
    struct python_agent *agent = pt_interpreter_start(&pt_python_interpreter, host, sizeof(*agent));

    if (!agent)
        return NULL;
    agent->polling_reader = pt_late_reader_create(&pt_python_interpreter);
    return agent;
}

static void finish(void *self)
{
    struct python_agent *agent = self;

    pt_late_reader_destroy(agent->polling_reader);
    for (uint32_t i = 0; i < PT_AGENT_MAX_WORKERS; i++)
        g_clear_pointer(&agent->walkers[i], pt_python_walker_destroy);
    pt_interpreter_finish(agent);
}

/* Loading BPF takes longer than Python takes to start, so it is done before the launch. */
static void before_batch(void *self)
{
    struct python_agent *agent = self;
    struct pt_agent_host *host = agent->base.host;

    if (!agent->has_seen_command && host->launching &&
        pt_python_is_likely_in(host->fact(host, "command")))
        pt_bpf_reader_load(&agent->base.capture.bpf);
    agent->has_seen_command = true;
}

static void follow(struct python_agent *agent, struct pt_python_vm *vm)
{
    if (!vm || vm->is_followed || vm->base.state != PT_VM_READABLE)
        return;
    vm->is_followed = true;
    pt_python_poll_gil(vm, agent->base.poller, agent->polling_reader);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    pt_interpreter_module(self, process, mapped, time);

    struct pt_python_vm *vm = process->data;
    if (vm && vm->base.state == PT_VM_BOOTING && vm->base.layout)
        pt_capture_add_early(&((struct python_agent *)self)->base.capture, &vm->base);
    follow(self, vm);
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
    struct python_agent *agent = self;
    struct pt_python_walker *walker = agent->walkers[walk->worker] =
        agent->walkers[walk->worker] ?: pt_python_walker_create();

    if (!walker->native.frames->len)
        pt_interpreter_check_if_blocked(&agent->base, walk->thread);
    return pt_python_step(walk->thread->process->data, &walker->native, walk);
}

static void walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct python_agent *agent = self;
    struct pt_vm *vm = walk->thread->process->data;

    /* Frames show that Python is up, and the next check may be a batch away. */
    if (vm->state == PT_VM_BOOTING) {
        const struct pt_raw_stack *raw = pt_capture_stack(&agent->base.capture, walk);

        if (raw && raw->count && !vm->misfits) {
            vm->next_check = 0;
            pt_interpreter_check(&agent->base, vm);
        }
    }
    pt_python_end_walk(agent->walkers[walk->worker], &agent->base.capture, walk, whole);
}

/* A native stack that is cut short of the interpreter should still get its Python frames. Claiming
 * only the code where that happens keeps the fast walk for threads that run no Python. */
static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct python_agent *agent = self;
    struct pt_agent_host *host = agent->base.host;
    struct pt_agent_module code;

    if (!thread->process->data || taken->was_stepped || taken->in_kernel)
        return;

    const struct pt_raw_stack *raw = pt_capture_stack(
        &agent->base.capture, &(struct pt_agent_walk){thread, .time = taken->time});
    if (raw && raw->count && host->find_module(host, thread->process, taken->ip, &code))
        host->claim(host, thread->process, code.start, code.end);
}

const struct pt_agent pt_python_agent = {
    .version = PT_AGENT_VERSION,
    .name = "python",
    .start = start,
    .finish = finish,
    .process_exec = pt_interpreter_process_exec,
    .process_end = pt_interpreter_process_end,
    .module = module,
    .before_batch = before_batch,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
    .sample = sample,
    .listen = pt_interpreter_listen,
    .message = pt_interpreter_message,
    .glance = pt_interpreter_glance,
};
