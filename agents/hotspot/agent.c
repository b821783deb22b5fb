#include "agents/hotspot/agent.h"

#include <errno.h>

#include "agents/hotspot/call_sites.h"
#include "agents/hotspot/collector.h"
#include "agents/hotspot/locks.h"
#include "agents/hotspot/thread_names.h"
#include "agents/hotspot/virtual_threads.h"
#include "agents/lib/closed_memory.h"

#define ASSEMBLY_SIZE 2048 /* more than enough: what has unwind tables goes by them */
#define PERF_MAP_REMEDY "have it write a perf map, which gives names: jcmd PID Compiler.perfmap"

struct hotspot_agent {
    struct pt_agent_host *host;
    struct pt_lock_poller *poller;
    struct pt_bpf_reader capture;
    pthread_mutex_t lock; /* is held during a glance, and to change the next */
    GHashTable *jvms;     /* pid to a candidate that is being read */
};

/* A process that has libjvm.so or generated code. It is read once it has both, because only then
 * are the JVM's tables sure to be filled in. */
struct candidate_process {
    struct pt_jvm jvm;                           /* the first worker's */
    struct pt_jvm *copies[PT_AGENT_MAX_WORKERS]; /* the others', once they need one */
    struct pt_jvm_unloading unloading;
    struct pt_agent_process *process;
    struct pt_agent_module library; /* its handle is NULL until it is loaded */
    uint64_t assembly;              /* where it starts in that; or 0 */
    struct pt_jvm_collector collector;
    struct pt_jvm_carriers *carriers; /* once it is being read */
    bool has_generated_code;
    bool has_launcher;
    bool settled;
};

static bool read_memory(void *user, uint64_t address, void *bytes, size_t size)
{
    struct candidate_process *candidate = user;
    struct pt_agent_host *host = candidate->jvm.host;

    return address && host->read_memory(host, candidate->process, address, bytes, size);
}

static uint64_t find_symbol(void *user, const char *name)
{
    struct candidate_process *candidate = user;
    struct pt_agent_host *host = candidate->jvm.host;

    return host->find_symbol(host, &candidate->library, name, NULL);
}

/* A child that a JVM has forked is often another program already, which is worth no message. */
static bool is_readable(struct candidate_process *candidate)
{
    struct pt_agent_host *host = candidate->jvm.host;
    uint8_t byte;

    errno = 0;
    if (read_memory(candidate, candidate->library.start, &byte, 1))
        return true;
    if (errno == EPERM) {
        pt_tell_of_closed_memory(host);
        candidate->settled = true;
    }
    return false;
}

static struct pt_error *learn(struct pt_jvm *jvm)
{
    struct pt_error *error = pt_jvm_layout_read(&jvm->memory, find_symbol, &jvm->layout);

    if (error)
        return error;
    jvm->low_bound = pt_memory_pointer(&jvm->memory, jvm->layout.statics.low_bound);
    jvm->high_bound = pt_memory_pointer(&jvm->memory, jvm->layout.statics.high_bound);
    return NULL;
}

static void refuse(struct candidate_process *candidate, const char *cause)
{
    struct pt_agent_host *host = candidate->jvm.host;
    g_autofree char *text = g_strdup_printf("Java frames cannot be read from this JVM: %s", cause);

    if (is_readable(candidate)) {
        host->note(host, true, text, PERF_MAP_REMEDY);
        candidate->settled = true;
    }
}

static void create_caches(struct candidate_process *candidate, struct pt_jvm *jvm)
{
    uint64_t start = candidate->assembly;

    jvm->unloading = &candidate->unloading;
    jvm->code_cache = pt_jvm_code_cache_create(&jvm->memory, &jvm->layout, jvm->unloading);
    jvm->methods = pt_jvm_methods_create(&jvm->memory, &jvm->layout, jvm->unloading);
    if (!start)
        return;
    jvm->assembly = g_new0(struct pt_jvm_blob, 1);
    jvm->assembly->code = start;
    jvm->assembly->code_end = start + ASSEMBLY_SIZE;
    jvm->assembly->instructions = (struct pt_x86_code){.start = start, .size = ASSEMBLY_SIZE};
}

static void destroy_caches(struct pt_jvm *jvm)
{
    pt_jvm_stub_list_clear(&jvm->stubs);
    g_aligned_free(jvm->call_sites);
    pt_jvm_code_cache_destroy(jvm->code_cache);
    pt_jvm_methods_destroy(jvm->methods);
    pt_int_map_clear(&jvm->routines);
    g_clear_pointer(&jvm->assembly, pt_jvm_blob_destroy);
}

/* Several caches need epochs, to tell that what they read is what ran. */
static bool can_share_threads(const struct pt_jvm *jvm)
{
    return jvm->layout.symbols.code_cycles;
}

/* Each worker has caches of its own, so that none waits for another. */
static struct pt_jvm *jvm_of(const struct pt_agent_walk *walk)
{
    struct candidate_process *candidate = walk->thread->process->data;
    struct pt_jvm *first = &candidate->jvm;
    struct pt_jvm **copy = &candidate->copies[walk->worker];

    if (!walk->worker || !can_share_threads(first))
        return first;
    if (!*copy) {
        *copy = g_new(struct pt_jvm, 1);
        **copy = (struct pt_jvm){first->host,   first->memory,    first->shared_memory,
                                 first->layout, first->low_bound, .high_bound = first->high_bound};
        create_caches(candidate, *copy);
        pt_jvm_code_cache_want_certainty((*copy)->code_cache, &(*copy)->lacks_knowledge);
    }
    (*copy)->entry_return = first->entry_return;
    return *copy;
}

static void claim_in_library(struct candidate_process *candidate)
{
    struct pt_agent_host *host = candidate->jvm.host;

    if (candidate->assembly)
        host->claim(host, candidate->process, candidate->assembly,
                    candidate->assembly + ASSEMBLY_SIZE);
    pt_jvm_collector_claim(&candidate->collector, host, candidate->process);
}

static void begin_reading(struct hotspot_agent *agent, struct candidate_process *candidate)
{
    struct pt_jvm *jvm = &candidate->jvm;

    jvm->layout.options = pt_jvm_read_options(&jvm->memory, &jvm->layout);
    jvm->shared_memory = pt_memory_of_process(candidate->process->pid);
    candidate->unloading = (struct pt_jvm_unloading){&jvm->shared_memory, &jvm->layout,
                                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    /* libjvm.so has a few routines in assembly without unwind tables, for spinning and copying. */
    candidate->assembly = find_symbol(candidate, "SpinPause");
    create_caches(candidate, jvm);
    candidate->carriers = pt_jvm_carriers_create(jvm, candidate->process, &agent->capture);
    jvm->host->claim(jvm->host, candidate->process, jvm->low_bound, jvm->high_bound);
    jvm->host->share_walks(jvm->host, candidate->process,
                           can_share_threads(jvm) ? PT_AGENT_ONE_PER_THREAD
                                                  : PT_AGENT_ONE_PER_PROCESS);
    pt_jvm_collector_find(&candidate->collector, jvm, &candidate->library);
    claim_in_library(candidate);
    pt_jvm_poll_locks(jvm, agent->poller, candidate->process);
    pthread_mutex_lock(&agent->lock);
    g_hash_table_insert(agent->jvms, GUINT_TO_POINTER(candidate->process->pid), candidate);
    pthread_mutex_unlock(&agent->lock);
}

static void examine(struct hotspot_agent *agent, struct candidate_process *candidate)
{
    struct pt_jvm *jvm = &candidate->jvm;

    if (!is_readable(candidate))
        return;

    g_autoptr(pt_error) error = learn(jvm);
    if (error) {
        refuse(candidate, error->cause);
        return;
    }
    /* The generated code was not the JVM's, which has yet to start. */
    if (!jvm->low_bound || jvm->low_bound >= jvm->high_bound)
        return;

#ifdef __x86_64__
    if (!pt_x86_decode((const uint8_t[]){0x90}, 1, 0).length) {
        refuse(candidate, "Capstone was built without x86");
        return;
    }
#endif
    begin_reading(agent, candidate);
    if (!(jvm->layout.options & PT_JVM_RECORDS_ALL))
        jvm->host->note(jvm->host, false,
                        "this JVM records lines and inlining at few places: between those, "
                        "compiled Java may be [unknown inlined code], or have no line",
                        "it records many more with: java -XX:+UnlockDiagnosticVMOptions "
                        "-XX:+DebugNonSafepoints");
    candidate->settled = true;
}

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct hotspot_agent agent = {host, pt_lock_poller_create(host),
                                  .lock = PTHREAD_MUTEX_INITIALIZER, g_hash_table_new(NULL, NULL)};
    pt_jvm_chunk_capture_init(&agent.capture, host);
    return g_memdup2(&agent, sizeof(agent));
}

static void finish(void *self)
{
    struct hotspot_agent *agent = self;

    pt_lock_poller_destroy(agent->poller);
    pt_bpf_reader_deinit(&agent->capture);
    g_hash_table_unref(agent->jvms);
    g_free(agent);
}

static void see_module(void *self, struct pt_agent_process *process,
                       const struct pt_agent_module *module, uint64_t time)
{
    struct hotspot_agent *agent = self;
    bool is_jvm = g_str_equal(module->name, "libjvm.so");
    bool is_launcher = g_str_equal(module->name, "libjli.so");
    bool is_generated = g_str_has_prefix(module->name, "[anon");
    struct candidate_process *candidate = process->data;

    if (!is_jvm && !is_launcher && !is_generated)
        return;
    if (!candidate) {
        process->data = candidate = g_new0(struct candidate_process, 1);
        candidate->process = process;
        candidate->jvm.host = agent->host;
        candidate->jvm.memory = (struct pt_memory){read_memory, candidate};
    }
    if (is_jvm) {
        candidate->library = *module;
        agent->host->set_pausing_thread(agent->host, process, "VM Thread");
        /* A file that is shown again, as after a loss, has lost the claims within it. */
        claim_in_library(candidate);
    }
    candidate->has_launcher |= is_launcher;
    candidate->has_generated_code |= is_generated;
    if (!candidate->settled && candidate->library.handle && candidate->has_generated_code)
        examine(agent, candidate);
}

static void forget(void *self, struct pt_agent_process *process)
{
    struct hotspot_agent *agent = self;
    struct candidate_process *candidate = g_steal_pointer(&process->data);

    if (!candidate)
        return;
    pthread_mutex_lock(&agent->lock);
    if (g_hash_table_lookup(agent->jvms, GUINT_TO_POINTER(process->pid)) == candidate)
        g_hash_table_remove(agent->jvms, GUINT_TO_POINTER(process->pid));
    pthread_mutex_unlock(&agent->lock);
    pt_lock_poller_remove(agent->poller, process);
    pt_jvm_carriers_destroy(candidate->carriers);
    destroy_caches(&candidate->jvm);
    for (uint32_t i = 0; i < PT_AGENT_MAX_WORKERS; i++) {
        if (candidate->copies[i])
            destroy_caches(candidate->copies[i]);
        g_free(candidate->copies[i]);
    }
    g_free(candidate);
}

static void see_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    forget(self, process);
}

static enum pt_agent_step move_to(struct pt_agent_host *host, const struct pt_jvm_caller *caller)
{
    host->move_walk(host, caller->pc, caller->sp, caller->frame_pointer);
    return PT_AGENT_CALLER;
}

static enum pt_agent_step step_assembly(struct pt_jvm *jvm, const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = jvm->host;
    struct pt_jvm_frame frame = {.blob = jvm->assembly};

    host->push_native(host, false);

    enum pt_agent_step native = host->step_native(host);
    if (native != PT_AGENT_STUCK || pt_jvm_find_frame(jvm, walk, &frame) != PT_JVM_WITH_CALLER)
        return native;
    return move_to(host, &frame.caller);
}

static enum pt_agent_step step_generated(struct candidate_process *candidate, struct pt_jvm *jvm,
                                         const struct pt_agent_walk *walk, bool at_anchor)
{
    if (!jvm->call_stub_return)
        jvm->call_stub_return =
            pt_memory_pointer(&jvm->memory, jvm->layout.statics.call_stub_return);
    if (!jvm->return_barrier && jvm->layout.symbols.return_barrier)
        jvm->return_barrier = pt_memory_pointer(&jvm->memory, jvm->layout.symbols.return_barrier);
    pt_jvm_code_cache_tidy(jvm->code_cache);

    struct pt_jvm_frame frame = {
        .blob = pt_jvm_code_cache_find(jvm->code_cache, walk->pc - walk->after_call, walk->time)};
    if (!frame.blob)
        return PT_AGENT_DECLINED;

    enum pt_jvm_finding finding = pt_jvm_find_frame(jvm, walk, &frame);
    if (finding == PT_JVM_DOUBTFUL) {
        pt_jvm_push_unknown(jvm);
        return PT_AGENT_STUCK;
    }
    /* The stub that led into the JVM would stand for every method that waits. */
    if (!at_anchor || frame.at.method || frame.at.scope || finding == PT_JVM_NO_CALLER)
        pt_jvm_push_frames(jvm, &frame, walk);
    if (finding == PT_JVM_NO_CALLER)
        return PT_AGENT_STUCK;
    pt_jvm_note_yield(jvm, walk, &frame);
    pt_jvm_note_call_site(jvm, &frame, walk);
    if (frame.caller.pc == jvm->return_barrier &&
        !pt_jvm_pass_barrier(candidate->carriers, jvm, walk, &frame))
        return PT_AGENT_STUCK;
    return move_to(jvm->host, &frame.caller);
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *shown)
{
    struct candidate_process *candidate = shown->thread->process->data;
    struct pt_jvm *jvm = jvm_of(shown);
    bool at_anchor = jvm->walks_from_anchor && shown->innermost;
    struct pt_agent_walk walk = *shown;

    walk.after_call |= at_anchor;

    uint64_t address = walk.pc - walk.after_call;
    if (address >= jvm->low_bound && address < jvm->high_bound) {
        enum pt_agent_step answer = pt_jvm_step_call_sites(jvm, &walk)
                                        ? PT_AGENT_CALLER
                                        : step_generated(candidate, jvm, &walk, at_anchor);
        bool has_failed = answer != PT_AGENT_CALLER || jvm->lacks_knowledge;

        /* The first worker's caches may know what can no longer be read. */
        return has_failed && jvm != &candidate->jvm ? PT_AGENT_IN_TURN : answer;
    }
    if (jvm->assembly && pt_jvm_blob_has_code(jvm->assembly, address))
        return step_assembly(jvm, shown);
    return pt_jvm_collector_step(&candidate->collector, jvm, shown);
}

static void end_walk(void *self, const struct pt_agent_walk *walk, bool whole)
{
    struct pt_jvm *jvm = jvm_of(walk);

    jvm->has_collector_marker = jvm->is_yielding = jvm->lacks_knowledge = false;
    if (jvm->unloading->busy_until > walk->time)
        jvm->host->start_glancing(jvm->host);
}

static void before_batch(void *self)
{
    GHashTableIter each;
    struct candidate_process *candidate;

    g_hash_table_iter_init(&each, ((struct hotspot_agent *)self)->jvms);
    while (g_hash_table_iter_next(&each, NULL, (void **)&candidate))
        pt_jvm_carriers_look(candidate->carriers);
}

static void glance(void *self, const struct pt_agent_glance *sample, struct pt_agent_outbox *outbox)
{
    struct hotspot_agent *agent = self;

    pthread_mutex_lock(&agent->lock);

    struct candidate_process *candidate =
        g_hash_table_lookup(agent->jvms, GUINT_TO_POINTER(sample->pid));
    if (candidate)
        pt_jvm_carriers_glance(candidate->carriers, sample, outbox);
    if (candidate && candidate->unloading.busy_until > sample->time)
        pt_jvm_unloading_last(&candidate->unloading);
    pthread_mutex_unlock(&agent->lock);
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    pt_lock_poller_sample(((struct hotspot_agent *)self)->poller, thread, taken);
}

static uint64_t poll_locks(void *self, struct pt_agent_outbox *outbox)
{
    return pt_lock_poller_listen(((struct hotspot_agent *)self)->poller, outbox);
}

static void message(void *self, struct pt_agent_thread *thread, const struct pt_agent_message *news)
{
    struct hotspot_agent *agent = self;
    const struct candidate_process *candidate = thread->process->data;

    if (!pt_lock_poller_message(agent->poller, thread->process, news) && candidate &&
        candidate->carriers && !pt_jvm_carriers_message(candidate->carriers, news))
        pt_jvm_take_thread_name(agent->host, thread->process, news, candidate->has_launcher);
}

const struct pt_agent pt_hotspot_agent = {
    .version = PT_AGENT_VERSION,
    .name = "hotspot",
    .start = start,
    .finish = finish,
    .process_exec = see_exec,
    .process_end = forget,
    .module = see_module,
    .before_batch = before_batch,
    .step = step,
    .walk_end = end_walk,
    .sample = sample,
    .listen = poll_locks,
    .message = message,
    .glance = glance,
};
