#include "agents/lib/interpreter_agent.h"

#include "agents/lib/frame_cache.h"
#include "agents/lib/still_blocked.h"
#include "src/os/blocked_thread.h"

/* What one worker keeps for its present walk. */
struct pt_interpreter_walker {
    struct pt_late_reader *blocked_reader;    /* once a walk has come with no stack */
    const struct pt_raw_stack *blocked_stack; /* what that has read for this walk, or NULL */
    struct pt_interleaver interleaver;
    struct pt_logical_stack stack;
};

static struct pt_interpreter_walker *walker_of(struct pt_interpreter_agent *agent,
                                               const struct pt_agent_walk *walk)
{
    struct pt_interpreter_walker **walker = &agent->walkers[walk->worker];

    if (!*walker) {
        *walker = g_new0(struct pt_interpreter_walker, 1);
        (*walker)->interleaver.entries = g_array_new(false, false, sizeof(uint32_t));
    }
    return *walker;
}

static void destroy_walker(struct pt_interpreter_walker *walker)
{
    g_clear_pointer(&walker->blocked_reader, pt_late_reader_destroy);
    g_array_unref(walker->interleaver.entries);
    g_free(walker);
}

void *pt_interpreter_start(const struct pt_interpreter *interpreter, struct pt_agent_host *host,
                           size_t size)
{
    if (!host->live)
        return NULL;

    struct pt_interpreter_agent *agent = g_malloc0(size);
    agent->interpreter = interpreter;
    agent->host = host;
    agent->vms = g_hash_table_new(NULL, NULL);
    pt_capture_init(&agent->capture, host, interpreter);
    agent->blocks = pt_block_stacks_create(interpreter->load_block_program);
    agent->poller = pt_lock_poller_create(host);
    return agent;
}

void pt_interpreter_finish(void *self)
{
    struct pt_interpreter_agent *agent = self;

    for (uint32_t i = 0; i < PT_AGENT_MAX_WORKERS; i++)
        g_clear_pointer(&agent->walkers[i], destroy_walker);
    pt_lock_poller_destroy(agent->poller);
    pt_block_stacks_destroy(agent->blocks);
    pt_capture_deinit(&agent->capture);
    g_hash_table_unref(agent->vms);
    g_free(agent);
}

static void start_reading(struct pt_interpreter_agent *agent, struct pt_vm *vm)
{
    struct pt_agent_host *host = agent->host;

    if (g_str_equal(host->fact(host, "engine"), "signal")) {
        g_autofree char *text =
            g_strdup_printf("%s %s are not shown: the signal engine takes them only from within",
                            vm->interpreter->name, pt_interpreter_routines(vm->interpreter));

        host->note(host, true, text, vm->interpreter->remedy);
        return;
    }
    pt_capture_add(&agent->capture, vm);
    pt_block_stacks_follow(agent->blocks, &agent->capture, vm->interpreter);
    host->share_walks(host, vm->process, PT_AGENT_ONE_PER_PROCESS);
}

void pt_interpreter_check(struct pt_interpreter_agent *agent, struct pt_vm *vm)
{
    if (vm->state != PT_VM_BOOTING)
        return;
    pt_vm_check(vm, agent->from_inside);
    if (vm->state == PT_VM_READABLE && !agent->from_inside && vm->interpreter->read_stack)
        start_reading(agent, vm);
}

void pt_interpreter_check_if_blocked(struct pt_interpreter_agent *agent,
                                     const struct pt_agent_thread *thread)
{
    struct pt_vm *vm = thread->process->data;

    if (vm->state != PT_VM_BOOTING ||
        !pt_blocked_call_read(thread->process->pid, thread->tid, &(struct pt_blocked_call){0}))
        return;

    /* It is an extra one, which takes nothing from the time that a VM has to boot. */
    uint64_t next_check = vm->next_check;
    uint32_t misfits = vm->misfits;
    vm->next_check = vm->misfits = 0;
    pt_interpreter_check(agent, vm);
    vm->next_check = next_check;
    vm->misfits = misfits;
}

/* It waits for the batch's end, so that it also says that the agent has loaded all it needs. */
static void tell_version(struct pt_vm *vm)
{
    if (vm->state == PT_VM_BOOTING || vm->is_told)
        return;

    g_autofree char *version = g_strdup_printf("%d.%d", vm->version[0], vm->version[1]);
    vm->host->set_fact(vm->host, vm->interpreter->id, version);
    vm->is_told = true;
}

void pt_interpreter_after_batch(void *self, uint64_t time)
{
    struct pt_interpreter_agent *agent = self;
    GHashTableIter each;
    struct pt_vm *vm;

    g_hash_table_iter_init(&each, agent->vms);
    while (g_hash_table_iter_next(&each, NULL, (void **)&vm)) {
        pt_interpreter_check(agent, vm);
        tell_version(vm);
    }
}

static void claim(struct pt_vm *vm, const struct pt_agent_module *module)
{
    vm->has_generated_code |= module->anonymous && g_str_has_prefix(module->name, "[anon");
    if (module->anonymous ? vm->interpreter->step != NULL : module->start == vm->module.start)
        vm->host->claim(vm->host, vm->process, module->start, module->end);
}

void pt_interpreter_process_start(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_interpreter_agent *agent = self;

    agent->latest_child = process;
    agent->forking_pid = process->parent && process->parent->data ? process->parent->pid : 0;
}

/* The modules that a fork has inherited are shown right after its start. */
static void inherit(const struct pt_interpreter_agent *agent, struct pt_vm *vm)
{
    const struct pt_vm *parent =
        g_hash_table_lookup(agent->vms, GUINT_TO_POINTER(agent->forking_pid));

    if (agent->latest_child != vm->process || !parent)
        return;
    vm->entry_function = parent->entry_function;
    vm->forked_from[0] = agent->forking_pid;
    memcpy(vm->forked_from + 1, parent->forked_from,
           sizeof(vm->forked_from) - sizeof(*vm->forked_from));
}

void pt_interpreter_module(void *self, struct pt_agent_process *process,
                           const struct pt_agent_module *module, uint64_t time)
{
    struct pt_interpreter_agent *agent = self;

    if (process->data) {
        claim(process->data, module);
        return;
    }
    if (agent->early_process != process)
        agent->early_count = 0;
    agent->early_process = process;
    if (module->anonymous && agent->early_count < PT_MOST_EARLY_RANGES)
        agent->early_ranges[agent->early_count++] = *module;

    struct pt_vm *vm = pt_vm_create(agent->interpreter, agent->host, process, module);
    if (!vm)
        return;
    inherit(agent, vm);
    process->data = vm;
    g_hash_table_insert(agent->vms, GUINT_TO_POINTER(process->pid), vm);
    claim(vm, module);
    for (uint32_t i = 0; i < agent->early_count; i++)
        claim(vm, &agent->early_ranges[i]);
    pt_interpreter_check(agent, vm);
}

void pt_interpreter_process_end(void *self, struct pt_agent_process *process)
{
    struct pt_interpreter_agent *agent = self;
    struct pt_vm *vm = g_steal_pointer(&process->data);

    if (agent->early_process == process)
        agent->early_process = NULL;
    if (agent->latest_child == process)
        agent->latest_child = NULL;
    if (!vm)
        return;
    tell_version(vm);
    pt_lock_poller_remove(agent->poller, process);
    pt_bpf_reader_remove(&agent->capture.bpf, process);
    /* A newer process may have its id by now. */
    if (g_hash_table_lookup(agent->vms, GUINT_TO_POINTER(process->pid)) == vm) {
        g_hash_table_remove(agent->vms, GUINT_TO_POINTER(process->pid));
        pt_late_reader_set(agent->capture.late, process->pid, NULL);
    }
    pt_vm_destroy(vm);
}

void pt_interpreter_process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    pt_interpreter_process_end(self, process);
}

void pt_interpreter_glance(void *self, const struct pt_agent_glance *sample,
                           struct pt_agent_outbox *outbox)
{
    pt_late_read(((struct pt_interpreter_agent *)self)->capture.late, sample, outbox);
}

uint64_t pt_interpreter_listen(void *self, struct pt_agent_outbox *outbox)
{
    struct pt_interpreter_agent *agent = self;

    return pt_block_stacks_drain(agent->blocks, outbox,
                                 pt_lock_poller_listen(agent->poller, outbox));
}

void pt_interpreter_message(void *self, struct pt_agent_thread *thread,
                            const struct pt_agent_message *message)
{
    struct pt_interpreter_agent *agent = self;

    if (!pt_lock_poller_message(agent->poller, thread->process, message))
        pt_capture_take(&agent->capture, thread->tid, message);
}

/* A walk that came with no stack may be of a block that still lasts. */
static void read_blocked(const struct pt_interpreter_agent *agent,
                         struct pt_interpreter_walker *walker, const struct pt_vm *vm, uint32_t tid)
{
    if (agent->from_inside || vm->state != PT_VM_READABLE || !vm->interpreter->read_stack ||
        !walker->interleaver.in_foreign_code)
        return;
    walker->blocked_reader = walker->blocked_reader ?: pt_late_reader_create(vm->interpreter);
    walker->blocked_stack =
        pt_read_if_still_blocked(walker->blocked_reader, vm, tid, walker->interleaver.loop_sp);
}

enum pt_agent_step pt_interpreter_step(void *self, const struct pt_agent_walk *walk)
{
    struct pt_interpreter_agent *agent = self;
    struct pt_interpreter_walker *walker = walker_of(agent, walk);
    const struct pt_vm *vm = walk->thread->process->data;
    const struct pt_raw_stack *raw = pt_capture_stack(&agent->capture, walk);
    bool had_entry = walker->interleaver.entries->len;

    if (!walker->interleaver.latest)
        pt_interpreter_check_if_blocked(agent, walk->thread);
    pt_interleaver_see(&walker->interleaver, vm, walk);
    if (!raw && !had_entry && walker->interleaver.entries->len)
        read_blocked(agent, walker, vm, walk->thread->tid);
    raw = raw ?: walker->blocked_stack;
    if (vm->interpreter->step)
        return vm->interpreter->step(vm, walk, raw ? raw->native_base : 0);
    agent->host->push_native(agent->host, true);
    return agent->host->step_native(agent->host);
}

void pt_interpreter_walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct pt_interpreter_agent *agent = self;
    struct pt_interpreter_walker *walker = walker_of(agent, walk);
    struct pt_vm *vm = walk->thread->process->data;
    const struct pt_raw_stack *raw =
        pt_capture_stack(&agent->capture, walk) ?: walker->blocked_stack;
    bool is_late = raw == &agent->capture.late_stack && !(raw->flags & PT_STACK_AT_BLOCK);

    walker->blocked_stack = NULL;
    walker->stack.count = 0;
    if (agent->from_inside)
        vm->interpreter->sent_stack(vm, walk, &walker->stack);
    else if (raw && vm->state == PT_VM_READABLE)
        pt_name_stack(vm, raw, is_late, &walker->stack);
    if (agent->from_inside || vm->state != PT_VM_UNREADABLE)
        pt_interleave(&walker->interleaver, vm, &walker->stack, walk->depth, whole);
    pt_interleaver_reset(&walker->interleaver);
}
