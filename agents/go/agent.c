#include "agents/go/agent.h"

#include <errno.h>

#include "agents/go/locks.h"
#include "agents/go/switches.h"
#include "agents/lib/interpreter.h"
#include "agents/lib/markers.h"
#include "src/base/machine.h"
#include "src/process/module.h"

#define TRAMPOLINE_SIZE 12 /* up to the instruction after its system call */

/* What one worker keeps for its present walk. */
struct go_walker {
    struct pt_go_walk walk;
    uint32_t collector_depth; /* how many frames are the collector's */
    struct pt_go_snapshot room;
};

struct go_agent {
    struct pt_agent_host *host;
    GHashTable *programs; /* by module */
    struct pt_go_capture *capture;
    struct pt_lock_poller *poller;
    struct go_walker *walkers[PT_AGENT_MAX_WORKERS]; /* each once it is needed */
};

struct mapped_program {
    const struct pt_go_program *program;
    uint64_t bias;
};

struct go_process {
    GArray *programs;    /* of struct mapped_program. The runtime that is read is the first's */
    uint64_t trampoline; /* that signals' handlers return to, once one has been seen */
    /* A fork by Go only execs, and may share its parent's memory till then. One by C code, before
     * the runtime has started, goes on to start threads. */
    bool is_fork_with_one_thread;
    struct pt_agent_module module; /* of the first program */
};

static void *start(struct pt_agent_host *host)
{
    struct go_agent *agent = g_new0(struct go_agent, 1);

    agent->host = host;
    agent->programs =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)pt_go_program_destroy);
    agent->capture = pt_go_capture_create(host);
    agent->poller = pt_lock_poller_create(host);
    return agent;
}

static void finish(void *self)
{
    struct go_agent *agent = self;

    pt_lock_poller_destroy(agent->poller);
    pt_go_capture_destroy(agent->capture);
    g_hash_table_unref(agent->programs);
    for (uint32_t i = 0; i < PT_AGENT_MAX_WORKERS; i++)
        g_free(agent->walkers[i]);
    g_free(agent);
}

static struct go_process *process_of(struct pt_agent_process *process)
{
    if (!process->data) {
        struct go_process fresh = {.programs =
                                       g_array_new(false, false, sizeof(struct mapped_program))};

        process->data = g_memdup2(&fresh, sizeof(fresh));
    }
    return process->data;
}

static void start_process(void *self, struct pt_agent_process *process, uint64_t time)
{
    if (process->parent && process->parent->data)
        process_of(process)->is_fork_with_one_thread = true;
}

static void forget(void *self, struct pt_agent_process *process)
{
    struct go_agent *agent = self;
    struct go_process *go = g_steal_pointer(&process->data);

    if (!go)
        return;
    pt_lock_poller_remove(agent->poller, process);
    pt_go_capture_remove(agent->capture, process);
    g_array_unref(go->programs);
    g_free(go);
}

static void see_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    forget(self, process);
}

static void end_thread(void *self, struct pt_agent_thread *thread)
{
    if (thread->process->data)
        pt_go_capture_thread_end(((struct go_agent *)self)->capture, thread->tid);
}

static void refuse(struct pt_agent_host *host, const struct pt_agent_module *module,
                   const struct pt_go_table *table)
{
    bool is_supported = table->version >= PT_OLDEST_GO && table->version <= PT_NEWEST_GO;
    g_autofree char *version =
        table->version ? g_strdup_printf("Go 1.%u", table->version) : g_strdup("an unknown Go");
    g_autofree char *text = g_strdup_printf(
        "%s has native frames only, cut where its runtime switches stacks: it is built with %s%s",
        module->name, version, is_supported ? ", but its tables cannot be read" : "");

    host->note(host, true, text,
               is_supported ? NULL
                            : "prof-top knows Go 1." G_STRINGIFY(PT_OLDEST_GO) " to 1." G_STRINGIFY(
                                  PT_NEWEST_GO));
}

static void read_runtime(struct go_agent *agent, struct pt_agent_process *process,
                         const struct pt_agent_module *module, const struct pt_go_program *program)
{
    struct pt_agent_host *host = agent->host;
    struct pt_go_layout layout = pt_go_layout_at(program, module->bias);
    uint8_t byte;

    /* Any other failure means that the process has ended. */
    errno = 0;
    bool is_readable = host->read_memory(host, process, module->start, &byte, 1) || errno != EPERM;
    if (layout.vdso_sp)
        pt_go_capture_add(agent->capture, process, &layout, is_readable);
    else
        host->note(host, true,
                   "Go stacks are cut where the runtime has switched stacks: its code is not that "
                   "of any release",
                   NULL);
    if (is_readable && program->semaphores)
        pt_go_poll_locks(host, agent->poller, process, module, program);
}

static void start_thread(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct go_agent *agent = self;
    struct go_process *go = thread->process->data;

    if (!go || !go->is_fork_with_one_thread || !thread->tid || thread->tid == thread->process->pid)
        return;
    go->is_fork_with_one_thread = false;
    if (go->programs->len && agent->host->live)
        read_runtime(agent, thread->process, &go->module,
                     g_array_index(go->programs, struct mapped_program, 0).program);
}

static bool has_program(const struct go_process *go, struct mapped_program wanted)
{
    for (uint32_t i = 0; i < go->programs->len; i++) {
        struct mapped_program mapped = g_array_index(go->programs, struct mapped_program, i);

        if (mapped.program == wanted.program && mapped.bias == wanted.bias)
            return true;
    }
    return false;
}

static void add_program(struct go_agent *agent, struct pt_agent_process *process,
                        const struct pt_agent_module *module, const struct pt_go_program *program)
{
    struct pt_agent_host *host = agent->host;
    struct go_process *go = process_of(process);
    struct mapped_program mapped = {program, module->bias};

    for (uint32_t i = 0; i < program->specials->len; i++) {
        const struct pt_go_function *function =
            &g_array_index(program->specials, struct pt_go_special, i).function;
        uint64_t start = function->start + module->bias;

        if (start >= module->start && start + function->size <= module->end)
            host->claim(host, process, start, start + function->size);
    }
    if (has_program(go, mapped))
        return;
    g_array_append_val(go->programs, mapped);
    if (go->programs->len > 1)
        return;

    g_autofree char *version = g_strdup_printf("1.%u", program->table->version);
    go->module = *module;
    host->share_walks(host, process, PT_AGENT_ONE_PER_THREAD);
    if (go->is_fork_with_one_thread)
        host->follow_locks(host, process, "Go", true);
    else if (host->live)
        read_runtime(agent, process, module, program);
    host->set_fact(host, "go", version);
}

static void see_module(void *self, struct pt_agent_process *process,
                       const struct pt_agent_module *module, uint64_t time)
{
    struct go_agent *agent = self;
    struct go_process *go = process->data;

    /* A mapping that is shown again has lost its claims. */
    if (go && go->trampoline >= module->start && go->trampoline < module->end)
        go->trampoline = 0;
    if (module->anonymous || !pt_module_go_table(module->handle)->image ||
        pt_module_machine(module->handle) != PT_ELF_MACHINE)
        return;

    const struct pt_go_table *table = pt_module_go_table(module->handle);
    if (!pt_go_is_known(table)) {
        refuse(agent->host, module, table);
        return;
    }

    struct pt_go_program *program = g_hash_table_lookup(agent->programs, module->handle);
    if (!program) {
        program = pt_go_program_create(table);
        g_hash_table_insert(agent->programs, module->handle, program);
    }
    add_program(agent, process, module, program);
}

/* The latest, since a library may have taken another's place. */
static bool find_special(const struct go_process *go, struct pt_go_special_frame *frame)
{
    for (uint32_t i = go->programs->len; i-- && !frame->special;) {
        struct mapped_program mapped = g_array_index(go->programs, struct mapped_program, i);

        frame->program = mapped.program;
        frame->bias = mapped.bias;
        frame->special =
            pt_go_special_at(mapped.program, frame->at->pc - frame->at->after_call - mapped.bias);
    }
    return frame->special;
}

static void reset(const struct go_agent *agent, struct go_walker *walker)
{
    walker->walk = (struct pt_go_walk){agent->host, agent->capture, .room = &walker->room};
    walker->collector_depth = 0;
}

static struct go_walker *walker_of(struct go_agent *agent, const struct pt_agent_walk *at)
{
    if (!agent->walkers[at->worker]) {
        agent->walkers[at->worker] = g_new(struct go_walker, 1);
        reset(agent, agent->walkers[at->worker]);
    }
    return agent->walkers[at->worker];
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *at)
{
    struct go_agent *agent = self;
    struct pt_agent_host *host = agent->host;
    struct go_walker *walker = walker_of(agent, at);
    struct go_process *go = process_of(at->thread->process);
    struct pt_go_special_frame frame = {.at = at};

    host->push_native(host, false);
    if (!find_special(go, &frame))
        return at->pc - go->trampoline < TRAMPOLINE_SIZE && !at->after_call
                   ? pt_go_step_out_of_signal(&walker->walk, at)
                   : PT_AGENT_DECLINED;

    enum pt_go_role role = frame.special->role;
    if (role == PT_GO_COLLECTS)
        walker->collector_depth = at->depth + 1;
    walker->walk.in_scheduler |= role == PT_GO_SCHEDULES;

    enum pt_agent_step answer = pt_go_step(&walker->walk, &frame);
    /* The trampoline is Go's own, the C library's or the vDSO's, and may have no symbol. */
    if (role == PT_GO_HANDLES_SIGNAL && answer == PT_AGENT_CALLER && !at->after_call &&
        at->pc != go->trampoline) {
        if (at->ahead)
            return PT_AGENT_IN_TURN;
        go->trampoline = at->pc;
        host->claim(host, at->thread->process, at->pc, at->pc + TRAMPOLINE_SIZE);
    }
    return answer;
}

static void end_walk(void *self, const struct pt_agent_walk *at, bool whole)
{
    struct go_agent *agent = self;
    struct pt_agent_host *host = agent->host;
    struct go_walker *walker = walker_of(agent, at);

    if (walker->collector_depth) {
        pt_agent_frame_id marker = host->intern_frame(host, PT_GARBAGE_COLLECTION_FRAME);

        host->insert_frames(host, walker->collector_depth, &marker, 1);
    }
    if (walker->walk.is_approximate)
        host->push_frame(
            host, host->intern_frame(host, &(struct pt_agent_frame){.name = PT_APPROXIMATE}));
    reset(agent, walker);
}

static uint64_t poll_locks(void *self, struct pt_agent_outbox *outbox)
{
    return pt_lock_poller_listen(((struct go_agent *)self)->poller, outbox);
}

static void message(void *self, struct pt_agent_thread *thread, const struct pt_agent_message *news)
{
    struct go_agent *agent = self;

    if (!pt_lock_poller_message(agent->poller, thread->process, news))
        pt_go_capture_message(agent->capture, thread->tid, news);
}

static void glance(void *self, const struct pt_agent_glance *sample, struct pt_agent_outbox *outbox)
{
    pt_go_capture_glance(((struct go_agent *)self)->capture, sample, outbox);
}

const struct pt_agent pt_go_agent = {
    .version = PT_AGENT_VERSION,
    .name = "go",
    .start = start,
    .finish = finish,
    .process_start = start_process,
    .process_exec = see_exec,
    .process_end = forget,
    .thread_start = start_thread,
    .thread_end = end_thread,
    .module = see_module,
    .step = step,
    .walk_end = end_walk,
    .listen = poll_locks,
    .message = message,
    .glance = glance,
};
