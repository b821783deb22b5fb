#include "agents/python/agent.h"

#include "agents/lib/block_stacks.h"
#include "agents/lib/interpreter_agent.h"
#include "agents/python/command.h"
#include "agents/python/correction.h"
#include "agents/python/gil.h"
#include "agents/python/thread_names.h"
#include "agents/python/walk.h"

#ifdef PT_HAVE_BPF
#include "agents/python/blocks.skel.h"
#endif

/* A process's data is its struct pt_python_vm. */
struct python_agent {
    struct pt_interpreter_agent base;
    struct pt_python_walker walker;
    uint64_t walked_at; /* the time of the latest walk_end() */
    struct pt_lock_poller *poller;
    struct pt_late_reader *polling_reader;
    struct pt_block_stacks *blocks;
    bool has_seen_command;
};

PT_DEFINE_LOAD_BLOCK_PROGRAM(blocks)

static void *start(struct pt_agent_host *host)
{
    struct python_agent *agent = pt_interpreter_start(&pt_python_interpreter, host, sizeof(*agent));

    if (!agent)
        return NULL;
    pt_python_walker_init(&agent->walker);
    agent->poller = pt_lock_poller_create(host);
    agent->polling_reader = pt_late_reader_create(&pt_python_interpreter);
    agent->blocks = pt_block_stacks_create(load_block_program);
    return agent;
}

static void finish(void *self)
{
    struct python_agent *agent = self;

    pt_block_stacks_destroy(agent->blocks);
    pt_lock_poller_destroy(agent->poller);
    pt_late_reader_destroy(agent->polling_reader);
    pt_python_walker_deinit(&agent->walker);
    pt_interpreter_finish(agent);
}

/* Loading BPF takes longer than Python takes to start, so it is done before the launch. */
static void before_batch(void *self)
{
    struct python_agent *agent = self;
    struct pt_agent_host *host = agent->base.host;

    if (!agent->has_seen_command && host->launching &&
        pt_python_is_likely_in(host->fact(host, "command")))
        pt_capture_load(&agent->base.capture, &pt_python_interpreter);
    agent->has_seen_command = true;
}

static void follow(struct python_agent *agent, struct pt_python_vm *vm)
{
    if (!vm || vm->is_followed || vm->base.state != PT_VM_READABLE)
        return;
    vm->is_followed = true;
    pt_block_stacks_follow(agent->blocks, &agent->base.capture, &pt_python_interpreter);
    pt_python_poll_gil(vm, agent->poller, agent->polling_reader);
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
    struct pt_vm *vm = walk->thread->process->data;

    /* Frames show that Python is up, and the next check may be a batch away. */
    if (vm->state == PT_VM_BOOTING) {
        const struct pt_raw_stack *raw = pt_capture_stack(&agent->base.capture, walk);

        if (raw && raw->count && !vm->misfits) {
            vm->next_check = 0;
            pt_interpreter_check(&agent->base, vm);
        }
    }
    agent->walked_at = walk->time;
    pt_python_end_walk(&agent->walker, &agent->base.capture, walk, whole);
}

/* A native stack that is cut short of the interpreter should still get its Python frames. Claiming
 * only the code where that happens keeps the fast walk for threads that run no Python. */
static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct python_agent *agent = self;
    struct pt_agent_host *host = agent->base.host;
    struct pt_agent_module code;

    if (!thread->process->data || agent->walked_at == taken->time || taken->in_kernel)
        return;

    const struct pt_raw_stack *raw = pt_capture_stack(
        &agent->base.capture, &(struct pt_agent_walk){thread, .time = taken->time});
    if (raw && raw->count && host->find_module(host, thread->process, taken->ip, &code))
        host->claim(host, thread->process, code.start, code.end);
}

static void message(void *self, struct pt_agent_thread *thread, const struct pt_agent_message *news)
{
    if (!pt_lock_poller_message(((struct python_agent *)self)->poller, thread->process, news))
        pt_interpreter_message(self, thread, news);
}

static uint64_t poll_and_drain(void *self, struct pt_agent_outbox *outbox)
{
    struct python_agent *agent = self;

    return pt_block_stacks_drain(agent->blocks, outbox,
                                 pt_lock_poller_listen(agent->poller, outbox));
}

const struct pt_agent pt_python_agent = {
    .version = PT_AGENT_VERSION,
    .name = "python",
    .start = start,
    .finish = finish,
    .process_exec = process_exec,
    .process_end = process_end,
    .module = module,
    .before_batch = before_batch,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
    .sample = sample,
    .listen = poll_and_drain,
    .message = message,
    .glance = pt_interpreter_glance,
};
