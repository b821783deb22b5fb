#include "agents/jit/agent.h"

#include "agents/jit/hints.h"
#include "agents/jit/ijit/collector.h"
#include "agents/jit/log_reader.h"
#include "src/base/locate.h"

#define MAX_DUMPS 16

struct agent {
    struct pt_agent_host *host;
    struct pt_jit_inbox *inbox; /* or NULL */
    struct pt_jit_moment started;
    pt_agent_metric_id calls_metric;
    GHashTable *generators; /* the set of processes that have readers */
    uint64_t time;          /* that the samples have reached */
    uint32_t entered;       /* during a walk: the thread's innermost entered method, or 0 */
};

/* What goes with one program, and so ends at an exec. */
struct program {
    struct pt_jit_hints hints;
    struct pt_jit_lineage lineage;
    struct pt_jit_target target; /* from here on, only once it may generate code */
    GPtrArray *readers;
    GPtrArray *dump_paths;
    struct pt_jit_reader *map; /* one of the readers */
    struct pt_jit_calls *calls;
    GHashTable *threads; /* with calls: by the ids that they know themselves by */
    bool wants_reading;  /* at its next sample */
};

struct process {
    struct program program;
    GHashTable *threads; /* the set of them, under --count-calls */
};

static void offer_collector(struct agent *agent)
{
    struct pt_agent_host *host = agent->host;
    g_autofree char *collector = pt_agent_file("libprof-top-jit-collector.so");
    const char *chosen = g_getenv(PT_COLLECTOR_VARIABLE);

    if (!collector)
        return;
    if (chosen && *chosen && !strstr(chosen, "prof-top")) {
        host->note(host, false, "code announced through iJIT goes to another profiler's collector",
                   "unset " PT_COLLECTOR_VARIABLE);
        return;
    }
    host->set_environment(host, PT_COLLECTOR_VARIABLE, collector, NULL);
    /* Without this, LLVM uses another of Intel's interfaces. */
    if (!g_getenv("INTEL_JIT_BACKWARD_COMPATIBILITY"))
        host->set_environment(host, "INTEL_JIT_BACKWARD_COMPATIBILITY", "1", NULL);
    agent->inbox = pt_jit_inbox_create(host);
}

static void *start(struct pt_agent_host *host)
{
    struct agent *agent = g_new0(struct agent, 1);

    agent->host = host;
    agent->started = pt_jit_moment_now();
    agent->generators = g_hash_table_new(NULL, NULL);
    if (host->count_calls)
        agent->calls_metric = host->add_metric(host, "calls", PT_AGENT_COUNT);
    if (host->launching)
        offer_collector(agent);
    return agent;
}

static void finish(void *self)
{
    struct agent *agent = self;

    pt_jit_inbox_destroy(agent->inbox);
    g_hash_table_unref(agent->generators);
    g_free(agent);
}

static struct program *program_of(const struct pt_agent_process *process)
{
    return &((struct process *)process->data)->program;
}

static void destroy_reader(void *reader)
{
    ((struct pt_jit_reader *)reader)->destroy(reader);
}

static void expect_code(struct agent *agent, struct pt_agent_process *process)
{
    struct program *program = program_of(process);

    program->wants_reading = true;
    if (program->readers)
        return;
    pt_jit_target_init(&program->target, agent->host, process, &program->lineage);
    program->readers = g_ptr_array_new_with_free_func(destroy_reader);
    program->dump_paths = g_ptr_array_new();
    program->map = pt_jit_map_reader_create(&program->target);
    g_ptr_array_add(program->readers, program->map);
    g_hash_table_add(agent->generators, program);
}

static void read_readers(struct agent *agent, struct program *program, bool inherited_too,
                         bool last)
{
    pt_jit_map_reader_describe(program->map, pt_jit_hints_is_java(&program->hints),
                               program->dump_paths->len > 0);
    for (guint i = 0; i < program->readers->len; i++) {
        struct pt_jit_reader *reader = program->readers->pdata[i];

        if (inherited_too || !reader->inherited)
            reader->poll(reader, agent->time, last);
    }
    if (program->calls)
        pt_jit_calls_emit(program->calls, agent->calls_metric, program->threads);
}

static void give_hints(const struct agent *agent, struct program *program)
{
    pt_jit_hints_give(&program->hints, agent->host,
                      program->readers &&
                          (pt_jit_map_reader_has_names(program->map) || program->dump_paths->len));
}

static void end_program(struct agent *agent, struct program *program)
{
    give_hints(agent, program);
    if (program->readers) {
        g_hash_table_remove(agent->generators, program);
        g_ptr_array_unref(program->readers);
        g_ptr_array_unref(program->dump_paths);
        g_clear_pointer(&program->threads, g_hash_table_unref);
        pt_jit_target_deinit(&program->target);
    }
    *program = (struct program){0};
}

/* A child finds its parent's jitdump and log among its own mappings, but not its map. */
static void inherit_map(struct agent *agent, struct pt_agent_process *child, uint64_t time)
{
    struct pt_jit_reader *map = program_of(child->parent)->map;

    if (!map)
        return;
    pt_jit_map_reader_catch_up(map, agent->time);
    if (!pt_jit_map_reader_has_names(map))
        return;
    expect_code(agent, child);
    pt_jit_map_reader_inherit(program_of(child)->map, map, time);
}

static void inherit_lineage(struct program *child, const struct program *parent, uint64_t time)
{
    struct pt_jit_lineage *lineage = &child->lineage;

    *lineage = parent->lineage;
    if (parent->readers && lineage->count < PT_JIT_MAX_ANCESTORS)
        lineage->forks[lineage->count++] = (struct pt_jit_fork){parent->target.own_pid, time};
}

static void process_start(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct agent *agent = self;
    struct process *state = process->data = g_new0(struct process, 1);

    if (agent->host->count_calls)
        state->threads = g_hash_table_new(NULL, NULL);
    if (process->parent && agent->host->live) {
        inherit_lineage(&state->program, program_of(process->parent), time);
        inherit_map(agent, process, time);
    }
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    end_program(self, program_of(process));
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct process *state = process->data;

    if (state->program.readers && state->program.hints.seen)
        read_readers(self, &state->program, false, true);
    end_program(self, &state->program);
    g_clear_pointer(&state->threads, g_hash_table_unref);
    g_free(state);
}

/* A thread's data is the id that it knows itself by. */
static void index_thread(void *key, void *unused, void *user)
{
    struct pt_agent_thread *thread = key;
    struct program *program = user;

    thread->data = GUINT_TO_POINTER(pt_jit_target_own_tid(&program->target, thread->tid));
    g_hash_table_insert(program->threads, thread->data, thread);
}

static void thread_start(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct process *state = thread->process->data;

    if (state->threads)
        g_hash_table_add(state->threads, thread);
    if (state->program.calls)
        index_thread(thread, NULL, &state->program);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    if (event == PT_AGENT_EXITED && thread->tid == thread->process->pid)
        program_of(thread->process)->target.exited = true;
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    struct process *state = thread->process->data;
    struct program *program = &state->program;

    if (state->threads)
        g_hash_table_remove(state->threads, thread);
    if (program->calls && g_hash_table_lookup(program->threads, thread->data) == thread) {
        read_readers(self, program, false, false);
        g_hash_table_remove(program->threads, thread->data);
    }
}

static void add_dump(const struct agent *agent, struct program *program,
                     const struct pt_agent_module *module)
{
    if (program->dump_paths->len == MAX_DUMPS ||
        g_ptr_array_find_with_equal_func(program->dump_paths, module->path, g_str_equal, NULL))
        return;

    struct pt_jit_reader *reader =
        pt_jit_dump_reader_create(&program->target, module, agent->started);
    if (reader) {
        g_ptr_array_add(program->dump_paths, (char *)module->path);
        g_ptr_array_insert(program->readers, 0, reader);
    }
}

static void add_logs(const struct agent *agent, struct process *state)
{
    struct program *program = &state->program;

    pt_jit_find_logs(&program->target, agent->inbox, program->readers);
    for (guint i = 0; !program->calls && i < program->readers->len; i++)
        program->calls = pt_jit_reader_calls(program->readers->pdata[i]);
    if (program->calls && !program->threads) {
        program->threads = g_hash_table_new(NULL, NULL);
        g_hash_table_foreach(state->threads, index_thread, program);
    }
}

/* A JIT may run its code from a file, which is then no ELF image. "[vsyscall]" and its like are the
 * kernel's. */
static bool may_be_generated(struct pt_agent_host *host, const struct pt_agent_module *module)
{
    if (!module->anonymous)
        return !*module->build_id && module->path[0] == '/' &&
               !host->read_module(host, module, module->start, &(char){0}, 1);
    return !g_str_has_prefix(module->name, "[v") && strcmp(module->name, "[uprobes]") != 0;
}

static void see_module(void *self, struct pt_agent_process *process,
                       const struct pt_agent_module *module, uint64_t time)
{
    struct agent *agent = self;
    struct program *program = program_of(process);
    bool is_dump = pt_jit_is_dump_name(module->name);
    bool is_log = agent->host->live && pt_jit_is_log_name(module->name);
    bool is_first = !program->readers;

    pt_jit_hints_see_module(&program->hints, module->name);
    if (is_dump || is_log || (is_first && may_be_generated(agent->host, module)))
        expect_code(agent, process);
    if (is_dump)
        add_dump(agent, program, module);
    if (is_log)
        add_logs(agent, process->data);
    if (program->calls)
        agent->host->claim(agent->host, process, 0, UINT64_MAX);
    if (agent->host->live && program->readers && (is_dump || is_log || is_first))
        read_readers(agent, program, false, false);
}

static void before_batch(void *self)
{
    struct agent *agent = self;
    GHashTableIter generators;
    void *program;

    g_hash_table_iter_init(&generators, agent->generators);
    while (agent->host->live && g_hash_table_iter_next(&generators, &program, NULL))
        read_readers(agent, program, false, false);
}

static void after_batch(void *self, uint64_t time)
{
    struct agent *agent = self;

    agent->time = time;
    if (agent->inbox)
        pt_jit_inbox_tidy(agent->inbox, time);
}

/* Entered methods go innermost, and stand for the generated code that is on the stack. */
static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    struct agent *agent = self;
    struct pt_agent_host *host = agent->host;
    struct pt_jit_calls *calls = program_of(walk->thread->process)->calls;
    struct pt_agent_module module;

    if (walk->innermost && calls) {
        agent->entered =
            pt_jit_calls_node_at(calls, GPOINTER_TO_UINT(walk->thread->data), walk->time);
        pt_jit_calls_push(calls, agent->entered);
    }
    if (!agent->entered)
        return PT_AGENT_DECLINED;
    if (!host->find_module(host, walk->thread->process, walk->pc - walk->after_call, &module) ||
        !module.anonymous)
        host->push_native(host, false);
    return host->step_native(host);
}

static void walk_end(void *self, const struct pt_agent_walk *walk, bool whole)
{
    ((struct agent *)self)->entered = 0;
}

/* By its first sample, a perf.data file has told of its clock, and a child has shown that it does
 * more than exec. */
static void see_sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *sample)
{
    struct program *program = program_of(thread->process);

    if (program->wants_reading)
        read_readers(self, program, true, false);
    program->wants_reading = false;
    if (pt_jit_hints_see_sample(&program->hints, sample->context))
        give_hints(self, program);
}

const struct pt_agent pt_jit_agent = {
    .version = PT_AGENT_VERSION,
    .name = "jit",
    .start = start,
    .finish = finish,
    .process_start = process_start,
    .process_exec = process_exec,
    .process_end = process_end,
    .thread_start = thread_start,
    .thread_event = thread_event,
    .thread_end = thread_end,
    .module = see_module,
    .before_batch = before_batch,
    .after_batch = after_batch,
    .step = step,
    .walk_end = walk_end,
    .sample = see_sample,
};
