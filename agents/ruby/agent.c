#include "agents/ruby/agent.h"

#include "agents/ruby/callees.h"
#include "agents/ruby/calls.h"
#include "agents/ruby/extension/records.h"
#include "agents/ruby/extension_stacks.h"
#include "agents/ruby/frames.h"
#include "agents/ruby/glance.h"
#include "agents/ruby/launch.h"
#include "agents/ruby/overflow.h"
#include "agents/ruby/weave.h"
#include "src/base/clock.h"

#define FLUSH_PAUSE (250 * PT_MILLISECOND)
#define PRELUDE_PATIENCE (10 * PT_SECOND) /* a launched Ruby may have lost our environment */

#define MOST_EARLY_RANGES 64

/* Generated code in the process whose modules were shown last, while it has no VM. YJIT's lies
 * below libruby, and so is shown first after an attach or a fork. */
struct early_code {
    const struct pt_agent_process *process;
    struct pt_agent_module ranges[MOST_EARLY_RANGES];
    uint32_t count;
};

/* A process's data is its struct pt_ruby_vm, and a thread's its struct pt_ruby_calls. */
struct agent {
    struct pt_agent_host *host;
    bool from_inside; /* stacks come from our extension */
    GHashTable *vms;  /* by pid */
    struct early_code early;

    struct pt_ruby_overflow *overflow;
    struct pt_error *no_overflow; /* why not, once it has been tried */
    struct pt_ruby_glancer *glancer;
    struct {
        uint64_t time;
        uint32_t tid;
        struct pt_ruby_stack stack;
    } glanced;
    struct pt_ruby_weave weave;
    struct pt_ruby_trace trace;

    struct pt_ruby_start_gate *gate;
    GHashTable *counted; /* every thread's data */
    uint64_t next_flush;
};

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct agent *agent = g_new0(struct agent, 1);
    agent->host = host;
    agent->vms = g_hash_table_new(NULL, NULL);
    agent->counted = g_hash_table_new(NULL, NULL);
    agent->glancer = pt_ruby_glancer_create();
    agent->weave.entries = g_array_new(false, false, sizeof(uint32_t));
    if (host->launching && (host->requested || host->count_calls) && pt_ruby_add_prelude(host)) {
        agent->from_inside = host->requested && host->open_channel(host, PT_RUBY_CHANNEL_VARIABLE,
                                                                   PT_RUBY_LARGEST_RECORD);
        agent->gate = host->count_calls ? pt_ruby_start_gate_create(host) : NULL;
    }
    return agent;
}

static void finish(void *self)
{
    struct agent *agent = self;

    pt_ruby_start_gate_destroy(agent->gate);
    pt_ruby_overflow_destroy(agent->overflow);
    pt_error_destroy(agent->no_overflow);
    pt_ruby_glancer_destroy(agent->glancer);
    g_array_unref(agent->weave.entries);
    g_hash_table_unref(agent->counted);
    g_hash_table_unref(agent->vms);
    g_free(agent);
}

static void start_reading(struct agent *agent, struct pt_ruby_vm *vm)
{
    struct pt_agent_host *host = agent->host;
    uint32_t pid = vm->process->pid;

    if (g_str_equal(host->fact(host, "engine"), "signal")) {
        host->note(host, true,
                   "Ruby methods are not shown: the signal engine takes them only from within",
                   "add --agent ruby");
        return;
    }
    vm->frames = pt_ruby_frames_create(vm);
    if (!agent->overflow && !agent->no_overflow)
        agent->no_overflow = pt_ruby_overflow_create(host, vm->heap.layout, &agent->overflow);
    if (agent->overflow && pt_ruby_overflow_add(agent->overflow, pid, vm->heap.layout, vm->address))
        return;

    const struct pt_error *reason = agent->no_overflow;
    g_autofree char *text =
        g_strconcat("Ruby stacks are [approximate], read just after each sample: ",
                    reason ? reason->cause : "BPF cannot serve this Ruby as well", NULL);
    host->note(host, false, text, reason ? reason->remedy : NULL);
    pt_ruby_glancer_add(agent->glancer, pid, vm->heap.layout, vm->address);
    host->start_glancing(host);
}

static void check_booting(struct agent *agent, struct pt_ruby_vm *vm)
{
    if (vm->standing != PT_RUBY_BOOTING)
        return;
    pt_ruby_vm_verify(vm, agent->from_inside);
    if (vm->standing == PT_RUBY_READABLE && !agent->from_inside)
        start_reading(agent, vm);
    if (vm->standing != PT_RUBY_BOOTING) {
        g_autofree char *version = g_strdup_printf("%d.%d", vm->version[0], vm->version[1]);

        agent->host->set_fact(agent->host, "ruby", version);
    }
}

static void claim_generated(struct pt_ruby_vm *vm, const struct pt_agent_module *mapped)
{
    vm->has_generated_code |= g_str_has_prefix(mapped->name, "[anon");
    vm->host->claim(vm->host, vm->process, mapped->start, mapped->end);
}

static void remember_early(struct early_code *early, const struct pt_agent_process *process,
                           const struct pt_agent_module *mapped)
{
    if (early->process != process)
        early->count = 0;
    early->process = process;
    if (mapped->anonymous && early->count < MOST_EARLY_RANGES)
        early->ranges[early->count++] = *mapped;
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct agent *agent = self;
    struct pt_agent_host *host = agent->host;
    struct pt_ruby_vm *vm = process->data;

    if (!vm)
        remember_early(&agent->early, process, mapped);
    else if (mapped->anonymous)
        claim_generated(vm, mapped);
    else if (mapped->start == vm->module.start)
        host->claim(host, process, mapped->start, mapped->end);
    if (vm || !(vm = pt_ruby_vm_create(host, process, mapped)))
        return;
    process->data = vm;
    g_hash_table_insert(agent->vms, GUINT_TO_POINTER(process->pid), vm);
    vm->reports = agent->from_inside ? pt_ruby_extension_stacks_create(vm) : NULL;
    host->claim(host, process, mapped->start, mapped->end);
    for (uint32_t i = 0; i < agent->early.count; i++)
        claim_generated(vm, &agent->early.ranges[i]);
    check_booting(agent, vm);
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct agent *agent = self;
    struct pt_ruby_vm *vm = g_steal_pointer(&process->data);

    if (agent->early.process == process)
        agent->early.process = NULL;
    if (!vm)
        return;
    if (g_hash_table_lookup(agent->vms, GUINT_TO_POINTER(process->pid)) == vm) {
        g_hash_table_remove(agent->vms, GUINT_TO_POINTER(process->pid));
        pt_ruby_glancer_remove(agent->glancer, process->pid);
        if (agent->overflow)
            pt_ruby_overflow_remove(agent->overflow, process->pid);
    }
    pt_ruby_callees_destroy(vm->callees);
    pt_ruby_frames_destroy(vm->frames);
    pt_ruby_extension_stacks_destroy(vm->reports);
    g_free(vm);
}

static void stop_counting(struct agent *agent, struct pt_agent_thread *thread)
{
    if (!thread || !g_hash_table_remove(agent->counted, thread->data))
        return;
    pt_ruby_calls_destroy(g_steal_pointer(&thread->data));
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct agent *agent = self;

    stop_counting(agent, agent->host->find_thread(agent->host, process, process->pid));
    process_end(agent, process);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    const struct pt_ruby_vm *vm = thread->process->data;

    stop_counting(self, thread);
    if (vm && vm->reports)
        pt_ruby_extension_stacks_forget_thread(vm->reports, thread->tid);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    if (event == PT_AGENT_EXITED)
        stop_counting(self, thread);
}

static void lost(void *self, uint64_t time)
{
    struct agent *agent = self;

    if (g_hash_table_size(agent->counted))
        agent->host->note(agent->host, true, "records were lost, so Ruby's calls may be too few",
                          "give prof-top a CPU of its own");
}

static void admit(void *self, uint32_t pid)
{
    struct agent *agent = self;
    struct pt_ruby_vm *vm = g_hash_table_lookup(agent->vms, GUINT_TO_POINTER(pid));

    if (!vm || vm->probed)
        return;
    vm->next_check = 0;
    check_booting(agent, vm);
    pt_ruby_calls_attach(vm, true);
}

static void after_batch(void *self, uint64_t time)
{
    struct agent *agent = self;
    GHashTableIter each;
    struct pt_ruby_vm *vm;
    struct pt_ruby_calls *calls;

    if (agent->gate)
        pt_ruby_start_gate_answer(agent->gate, time, admit, agent);
    g_hash_table_iter_init(&each, agent->vms);
    while (g_hash_table_iter_next(&each, NULL, (void **)&vm)) {
        check_booting(agent, vm);
        if (agent->host->count_calls && !vm->probed && vm->standing != PT_RUBY_BOOTING &&
            (!agent->gate || time > vm->found_at + PRELUDE_PATIENCE))
            pt_ruby_calls_attach(vm, false);
    }
    if (time < agent->next_flush)
        return;
    agent->next_flush = time + FLUSH_PAUSE;
    g_hash_table_iter_init(&each, agent->counted);
    while (g_hash_table_iter_next(&each, (void **)&calls, NULL))
        pt_ruby_calls_flush(calls, time);
}

static void glance(void *self, const struct pt_agent_glance *sample, struct pt_agent_outbox *outbox)
{
    pt_ruby_glance(((struct agent *)self)->glancer, sample, outbox);
}

/* They wait for the first call, since reports rank by elapsed wherever that exists. */
static struct pt_ruby_call_metrics call_metrics(struct pt_agent_host *host)
{
    struct pt_ruby_call_metrics metrics;

    metrics.calls = host->add_metric(host, "calls", PT_AGENT_COUNT);
    metrics.elapsed = host->add_metric(host, "elapsed", PT_AGENT_NANOSECONDS);
    return metrics;
}

static void message(void *self, struct pt_agent_thread *thread, const struct pt_agent_message *news)
{
    struct agent *agent = self;
    struct pt_ruby_vm *vm = thread->process->data;
    const struct pt_ruby_stack *stack = pt_ruby_stack_in(news->bytes, news->size);

    if (!vm)
        return;
    if (stack) {
        agent->glanced.time = news->time;
        agent->glanced.tid = thread->tid;
        memcpy(&agent->glanced.stack, stack, PT_RUBY_STACK_SIZE(stack->count));
        return;
    }
    if (vm->reports)
        pt_ruby_extension_stacks_take(vm->reports, thread->tid, news->bytes, news->size);
    if (!vm->probed || !thread->tid || !pt_ruby_is_hit(news))
        return;
    if (!thread->data) {
        thread->data = pt_ruby_calls_create(agent->host, thread, call_metrics(agent->host));
        g_hash_table_add(agent->counted, thread->data);
    }
    pt_ruby_calls_take(thread->data, vm, news);
}

/* The one that was taken from outside for this walk, or NULL. */
static const struct pt_ruby_stack *stack_of(struct agent *agent, const struct pt_agent_walk *walk)
{
    uint32_t size;
    const void *bytes = agent->host->overflow_bytes(agent->host, &size);

    if (bytes)
        return pt_ruby_stack_in(bytes, size);
    return agent->glanced.time == walk->time && agent->glanced.tid == walk->thread->tid
               ? &agent->glanced.stack
               : NULL;
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    struct agent *agent = self;
    const struct pt_ruby_stack *stack = stack_of(agent, walk);

    return pt_ruby_weave_step(&agent->weave, walk->thread->process->data, walk,
                              stack ? stack->native_base : 0);
}

static void walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct agent *agent = self;
    const struct pt_ruby_vm *vm = walk->thread->process->data;
    const struct pt_ruby_stack *stack = vm->frames ? stack_of(agent, walk) : NULL;
    struct pt_ruby_trace *trace = &agent->trace;
    bool traced = stack;

    if (stack) {
        trace->approximate = stack == &agent->glanced.stack;
        pt_ruby_frames_trace(vm->frames, stack, trace);
    } else if (vm->reports) {
        traced = pt_ruby_extension_stacks_trace(vm->reports, walk->thread->tid, walk->time, trace);
    }
    if (vm->reports || vm->standing != PT_RUBY_UNREADABLE)
        pt_ruby_weave_finish(&agent->weave, agent->host, traced ? trace : NULL, walk->depth, whole);
    pt_ruby_weave_reset(&agent->weave);
}

const struct pt_agent pt_ruby_agent = {
    .version = PT_AGENT_VERSION,
    .name = "ruby",
    .start = start,
    .finish = finish,
    .process_exec = process_exec,
    .process_end = process_end,
    .thread_event = thread_event,
    .thread_end = thread_end,
    .module = module,
    .lost = lost,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
    .message = message,
    .glance = glance,
};
