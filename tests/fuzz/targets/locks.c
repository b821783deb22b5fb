/* What the preloaded pthread library reports, amid what the kernel tells of the same threads. The
 * input is a run of steps. */
#include "agents/pthread/agent.h"
#include "agents/pthread/preload/report.h"
#include "src/base/clock.h"
#include "tests/fuzz/runtime.h"

#define THREADS 4
#define NO_SUCH_PID (1 << 22)

enum action {
    REPORT,
    SWITCH,
    SAMPLE,
    BATCH,
    LOSS,
    EXEC,
    REPLACE_THREAD,
    ACTIONS
};

struct step {
    uint8_t action;
    uint8_t thread;
    uint16_t detail;
    uint32_t pause; /* before it, in nanoseconds */
    struct pt_lock_report report;
};

static struct scene {
    struct pt_agent_process process;
    struct pt_agent_thread threads[THREADS];
    struct pt_agent_thread others;
    pt_agent_context_id stack;
    uint64_t waited;
    uint64_t blamed;
} scene;

/* The linker puts this in place of pt_agent_file, since nothing is really preloaded. */
char *find_library(const char *name) __asm__("__wrap_pt_agent_file");

char *find_library(const char *name)
{
    return g_strdup(name);
}

static bool open_channel(struct pt_agent_host *host, const char *variable, size_t largest)
{
    return true;
}

static void set_environment(struct pt_agent_host *host, const char *name, const char *value,
                            const char *separator)
{
}

static void follow_switches(struct pt_agent_host *host)
{
}

static void explain_wait(struct pt_agent_host *host, struct pt_agent_thread *thread,
                         const struct pt_agent_wait *wait)
{
    g_assert(wait->state <= PT_AGENT_ON_CHILD);
}

static void correct_state(struct pt_agent_host *host, struct pt_agent_thread *thread,
                          enum pt_agent_thread_state state, uint64_t time)
{
    g_assert(thread->tid);
}

static pt_agent_metric_id add_metric(struct pt_agent_host *host, const char *name,
                                     enum pt_agent_unit unit)
{
    return g_str_hash(name);
}

static void emit(struct pt_agent_host *host, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value)
{
    g_assert(thread->process == &scene.process);
    runtime_host()->emit(host, thread, value);
    scene.waited += value->metric == g_str_hash("lock-wait") ? value->value : 0;
    scene.blamed += value->metric == g_str_hash("lock-blame") ? value->value : 0;
}

static struct pt_agent_thread *find_thread(struct pt_agent_host *host,
                                           struct pt_agent_process *process, uint32_t tid)
{
    return tid - NO_SUCH_PID < THREADS ? &scene.threads[tid - NO_SUCH_PID]
           : tid                       ? NULL
                                       : &scene.others;
}

static pt_agent_datum_id intern_datum(struct pt_agent_host *host,
                                      const struct pt_agent_process *process, uint64_t address,
                                      const char *kind)
{
    return (pt_agent_datum_id)address | 1;
}

static pt_agent_frame_id call_frame(struct pt_agent_host *host,
                                    const struct pt_agent_process *process, uint64_t return_address,
                                    uint64_t sp, uint64_t frame_pointer, uint64_t *callers_sp)
{
    *callers_sp = frame_pointer;
    return (pt_agent_frame_id)return_address;
}

static pt_agent_context_id message_context(struct pt_agent_host *host)
{
    return scene.stack;
}

static pt_agent_context_id either_context(struct pt_agent_host *host, pt_agent_context_id first,
                                          pt_agent_context_id second)
{
    return first ?: second;
}

static void take_step(struct pt_agent_host *host, void *self, const struct step *step,
                      uint64_t time)
{
    const struct pt_agent *agent = &pt_pthread_agent;
    struct pt_agent_thread *thread = &scene.threads[step->thread % THREADS];

    scene.stack = step->detail ? host->extend_context(host, 0, step->detail) : 0;
    switch (step->action % ACTIONS) {
    case REPORT:
        agent->message(
            self, thread,
            &(struct pt_agent_message){time, .bytes = &step->report, .size = sizeof(step->report)});
        break;
    case SWITCH:
        agent->thread_event(self, thread, step->detail % (PT_AGENT_EXITED + 1), time);
        break;
    case SAMPLE:
        agent->sample(self, thread,
                      &(struct pt_agent_sample){.time = time,
                                                .of_first_event = true,
                                                .run_time = step->pause,
                                                .context = scene.stack,
                                                .weight = 1});
        break;
    case BATCH:
        agent->after_batch(self, time);
        break;
    case LOSS:
        agent->lost(self, time);
        break;
    case EXEC:
        agent->process_exec(self, &scene.process, time);
        break;
    default:
        agent->thread_end(self, thread);
        agent->thread_start(self, thread, time);
    }
}

/* Under that engine, the agent loads no BPF program beside the library. */
static const char *signal_engine(struct pt_agent_host *host, const char *key)
{
    return "signal";
}

static uint64_t read_reports(struct pt_bytes input)
{
    const struct pt_agent *agent = &pt_pthread_agent;
    struct pt_agent_host host = *runtime_host();
    uint64_t time = PT_SECOND;

    host.launching = host.requested = true;
    host.open_channel = open_channel;
    host.set_environment = set_environment;
    host.follow_switches = follow_switches;
    host.explain_wait = explain_wait;
    host.correct_state = correct_state;
    host.add_metric = add_metric;
    host.emit = emit;
    host.find_thread = find_thread;
    host.intern_datum = intern_datum;
    host.call_frame = call_frame;
    host.message_context = message_context;
    host.either_context = either_context;
    scene = (struct scene){.process.pid = NO_SUCH_PID, .others.process = &scene.process};
    host.fact = signal_engine;

    void *self = agent->start(&host);
    host.fact = runtime_host()->fact;
    agent->process_start(self, &scene.process, time);
    for (uint32_t i = 0; i < THREADS; i++) {
        scene.threads[i] = (struct pt_agent_thread){NO_SUCH_PID + i, &scene.process};
        agent->thread_start(self, &scene.threads[i], time);
    }
    for (struct step step; input.size >= sizeof(step);) {
        pt_bytes_copy(&input, &step, sizeof(step));
        take_step(&host, self, &step, time += step.pause);
    }
    for (uint32_t i = 0; i < THREADS; i++)
        agent->thread_end(self, &scene.threads[i]);
    agent->process_end(self, &scene.process);
    agent->finish(self);
    /* Blame is shared out in floating point. */
    g_assert(MAX(scene.waited, scene.blamed) - MIN(scene.waited, scene.blamed) <= PT_MILLISECOND);
    return scene.blamed;
}

static void make_seeds(GPtrArray *seeds)
{
    const struct pt_lock_site site = {0x1000, 0x2000, 0x2010};
    const uint32_t pause = 30 * PT_MILLISECOND;

    for (enum pt_lock_kind kind = PT_LOCK_MUTEX; kind <= PT_LOCK_SPIN; kind++) {
        SEED_PUT(seed_add(seeds), struct step,
                 {REPORT, 1, 1, pause, {PT_LOCK_WAITING, kind, 0, NO_SUCH_PID, 64, 0, site}},
                 {SWITCH, 1, PT_AGENT_BLOCKED, pause}, {SAMPLE, 0, 2, pause}, {BATCH, 0, 0, pause},
                 {REPORT, 0, 3, pause, {PT_LOCK_RELEASED, kind, 0, 0, 64, pause, site, 9, site}},
                 {REPORT, 1, 0, pause, {PT_LOCK_WOKEN, kind, 1, 0, 64, pause, site}},
                 {REPORT, 2, 4, 1, {PT_LOCK_RESUMED, kind, 0, 0, 64, pause, site}},
                 {REPORT, 3, 5, 1, {PT_LOCK_WAITED, kind, 0, 0, 64, pause, site}});
    }
}

FUZZ_TARGET("lock-reports", read_reports, make_seeds)
