#include "agents/ruby/agent.h"

#include "agents/lib/interpreter_agent.h"
#include "agents/ruby/calls.h"
#include "agents/ruby/collector.h"
#include "agents/ruby/extension/records.h"
#include "agents/ruby/extension_stacks.h"
#include "agents/ruby/locks.h"
#include "agents/ruby/start_gate.h"
#include "agents/ruby/thread_names.h"
#include "src/base/clock.h"
#include "src/base/locate.h"

#define PRELUDE "prof_top_prelude.rb"
#define FLUSH_PAUSE (250 * PT_MILLISECOND)
#define PRELUDE_PATIENCE (10 * PT_SECOND) /* a launched Ruby may have lost our environment */

/* A process's data is its struct pt_ruby_vm, and a thread's its struct pt_ruby_calls. */
struct ruby_agent {
    struct pt_interpreter_agent base;
    struct pt_ruby_start_gate *gate;
    struct pt_ruby_collector_frames collector[PT_AGENT_MAX_WORKERS];
    GHashTable *counted; /* every thread's data */
    uint64_t next_flush;
};

/* Has each Ruby load extension/prelude.rb. If false, the user has been told why. */
static bool add_prelude(struct pt_agent_host *host)
{
    g_autofree char *path = pt_agent_file(PRELUDE);

    if (!path) {
        host->note(host, true, "nothing is loaded into Ruby: " PRELUDE " is missing",
                   "install prof-top again");
        return false;
    }

    /* RUBYOPT is split at spaces, and has no quoting. */
    bool by_name = strpbrk(path, " \t\n");
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *option = g_strconcat("-r", by_name ? PRELUDE : path, NULL);
    if (by_name)
        host->set_environment(host, "RUBYLIB", folder, ":");
    host->set_environment(host, "RUBYOPT", option, " ");
    return true;
}

static void *start(struct pt_agent_host *host)
{
    struct ruby_agent *agent = pt_interpreter_start(&pt_ruby_interpreter, host, sizeof(*agent));

    if (!agent)
        return NULL;
    agent->counted = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)pt_ruby_calls_destroy, NULL);
    if (host->launching && (host->requested || host->count_calls) && add_prelude(host)) {
        agent->base.from_inside =
            host->requested &&
            host->open_channel(host, PT_RUBY_CHANNEL_VARIABLE, PT_RUBY_LARGEST_RECORD);
        agent->gate = host->count_calls ? pt_ruby_start_gate_create(host) : NULL;
    }
    return agent;
}

static void finish(void *self)
{
    struct ruby_agent *agent = self;

    g_clear_pointer(&agent->gate, pt_ruby_start_gate_destroy);
    g_hash_table_unref(agent->counted);
    pt_interpreter_finish(agent);
}

static void stop_counting(struct ruby_agent *agent, struct pt_agent_thread *thread)
{
    if (thread)
        g_hash_table_remove(agent->counted, g_steal_pointer(&thread->data));
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_agent_host *host = ((struct ruby_agent *)self)->base.host;

    stop_counting(self, host->find_thread(host, process, process->pid));
    pt_interpreter_process_end(self, process);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    const struct pt_ruby_vm *vm = thread->process->data;

    stop_counting(self, thread);
    if (vm && vm->extension_stacks)
        pt_ruby_extension_stacks_forget_thread(vm->extension_stacks, thread->tid);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    if (event == PT_AGENT_EXITED)
        stop_counting(self, thread);
}

static void lost(void *self, uint64_t time)
{
    const struct ruby_agent *agent = self;
    struct pt_agent_host *host = agent->base.host;

    if (g_hash_table_size(agent->counted))
        host->note(host, true, "records were lost, so Ruby's calls may be too few",
                   "give prof-top a CPU of its own");
}

static void admit(void *self, uint32_t pid)
{
    struct ruby_agent *agent = self;
    struct pt_ruby_vm *vm = g_hash_table_lookup(agent->base.vms, GUINT_TO_POINTER(pid));

    if (!vm || vm->callees)
        return;
    vm->base.next_check = 0;
    pt_interpreter_check(&agent->base, &vm->base);
    pt_ruby_calls_attach(vm, true);
}

static void poll_locks(struct ruby_agent *agent, struct pt_ruby_vm *vm)
{
    if (vm->is_polled || vm->base.state != PT_VM_READABLE)
        return;
    vm->is_polled = true;
    pt_ruby_poll_locks(vm, agent->base.poller);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    pt_interpreter_module(self, process, mapped, time);
    if (process->data)
        poll_locks(self, process->data);
}

static void after_batch(void *self, uint64_t time)
{
    struct ruby_agent *agent = self;
    GHashTableIter each;
    struct pt_ruby_vm *vm;
    struct pt_ruby_calls *calls;

    if (agent->gate)
        pt_ruby_start_gate_answer(agent->gate, time, admit, agent);
    pt_interpreter_after_batch(agent, time);
    g_hash_table_iter_init(&each, agent->base.vms);
    while (g_hash_table_iter_next(&each, NULL, (void **)&vm)) {
        poll_locks(agent, vm);
        if (vm->base.state == PT_VM_READABLE)
            pt_ruby_name_threads(vm);
        if (agent->base.host->count_calls && !vm->callees && vm->base.state != PT_VM_BOOTING &&
            (!agent->gate || time > vm->base.found_at + PRELUDE_PATIENCE))
            pt_ruby_calls_attach(vm, false);
    }
    if (time < agent->next_flush)
        return;
    agent->next_flush = time + FLUSH_PAUSE;
    g_hash_table_iter_init(&each, agent->counted);
    while (g_hash_table_iter_next(&each, (void **)&calls, NULL))
        pt_ruby_calls_flush(calls, time);
}

static void message(void *self, struct pt_agent_thread *thread, const struct pt_agent_message *news)
{
    struct ruby_agent *agent = self;
    struct pt_ruby_vm *vm = thread->process->data;

    if (!vm || pt_lock_poller_message(agent->base.poller, thread->process, news))
        return;
    pt_capture_take(&agent->base.capture, thread->tid, news);
    if (agent->base.from_inside) {
        vm->extension_stacks = vm->extension_stacks ?: pt_ruby_extension_stacks_create(&vm->base);
        pt_ruby_extension_stacks_take(vm->extension_stacks, thread->tid, news->bytes, news->size);
    }
    if (!vm->callees || !thread->tid || !pt_ruby_is_hit(news))
        return;
    if (!thread->data) {
        thread->data = pt_ruby_calls_create(agent->base.host, thread);
        g_hash_table_add(agent->counted, thread->data);
    }
    pt_ruby_calls_take(thread->data, vm, news);
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    pt_ruby_collector_see(&((struct ruby_agent *)self)->collector[walk->worker],
                          walk->thread->process->data, walk);
    return pt_interpreter_step(self, walk);
}

static void walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct ruby_agent *agent = self;

    pt_interpreter_walk_end(agent, walk, whole);
    pt_ruby_collector_mark(&agent->collector[walk->worker], agent->base.host,
                           pt_capture_stack(&agent->base.capture, walk));
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    pt_lock_poller_sample(((struct ruby_agent *)self)->base.poller, thread, taken);
}

const struct pt_agent pt_ruby_agent = {
    .version = PT_AGENT_VERSION,
    .name = "ruby",
    .start = start,
    .finish = finish,
    .process_start = pt_interpreter_process_start,
    .process_exec = process_exec,
    .process_end = pt_interpreter_process_end,
    .thread_event = thread_event,
    .thread_end = thread_end,
    .module = module,
    .lost = lost,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
    .sample = sample,
    .listen = pt_interpreter_listen,
    .message = message,
    .glance = pt_interpreter_glance,
};
