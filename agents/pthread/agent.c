/* Chooses the level, and hands each of the host's calls to the parts that need it. */
#include "agents/pthread/agent.h"

#include <unistd.h>

#include "agents/pthread/levels.h"
#include "agents/pthread/polling.h"
#include "agents/pthread/sync_libraries.h"
#include "agents/pthread/thread_states.h"
#include "src/base/clock.h"

#define HAS_HOOK(core, hook) ((core)->level && (core)->level->hooks.hook)

#define PASS_ON(core, hook, ...)                                                                   \
    do {                                                                                           \
        if (HAS_HOOK(core, hook))                                                                  \
            (core)->level->hooks.hook((core)->level_self, ##__VA_ARGS__);                          \
    } while (0)

void **pt_pthread_thread_slot(const struct pt_agent_thread *thread)
{
    return &((struct pt_pthread_thread *)thread->data)->slot;
}

void **pt_pthread_process_slot(const struct pt_agent_process *process)
{
    return &((struct pt_pthread_process *)process->data)->slot;
}

static void announce_level(struct pt_pthread *core)
{
    const struct pt_pthread_level *level = core->level;
    int number = level ? level->number : 1;
    g_autofree char *digit = g_strdup_printf("%d", number);
    g_autofree char *text =
        g_strdup_printf("waiting is measured at level %d: %s; idleness is an estimate", number,
                        level ? level->summary : "no locks");
    bool root_would_help =
        geteuid() && !g_str_equal(core->host->fact(core->host, "engine"), "signal");
    const char *remedy = root_would_help ? "for locks, run as root, or launch with --agent pthread"
                                         : "for locks, launch with --agent pthread";

    core->host->note(core->host, false, text, level ? NULL : remedy);
    core->host->set_fact(core->host, "waiting-level", digit);
}

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct pt_pthread *core = g_new0(struct pt_pthread, 1);
    core->host = host;
    core->idleness = host->add_metric(host, "idleness", PT_AGENT_NANOSECONDS);
    core->off_cpu = host->add_metric(host, "off-cpu", PT_AGENT_NANOSECONDS);
    core->libraries = pt_sync_libraries_create(host);
    core->cores.cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    host->follow_switches(host);
    for (size_t i = 0; !core->level && pt_pthread_levels[i]; i++) {
        core->level_self = pt_pthread_levels[i]->start(core, host);
        core->level = core->level_self ? pt_pthread_levels[i] : NULL;
    }
    announce_level(core);
    return core;
}

static void finish(void *self)
{
    struct pt_pthread *core = self;

    if (HAS_HOOK(core, finish))
        core->level->hooks.finish(core->level_self);
    pt_sync_libraries_destroy(core->libraries);
    g_free(core);
}

static void process_start(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_pthread *core = self;

    pt_states_add_process(core, process);
    PASS_ON(core, process_start, process, time);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_pthread *core = self;

    pt_idleness_advance(&core->cores, time);
    pt_states_exec(core, process->data);
    PASS_ON(core, process_exec, process, time);
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct pt_pthread *core = self;

    if (HAS_HOOK(core, process_end))
        core->level->hooks.process_end(core->level_self, process);
    pt_states_remove_process(core, process->data);
}

static void thread_start(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct pt_pthread *core = self;

    pt_idleness_advance(&core->cores, time);
    pt_states_add_thread(core, thread);
    pt_polling_recount(core, thread->process->data);
    PASS_ON(core, thread_start, thread, time);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    static const enum pt_sched_state after[] = {[PT_AGENT_SWITCHED_IN] = PT_ON_CPU,
                                                [PT_AGENT_PREEMPTED] = PT_READY,
                                                [PT_AGENT_BLOCKED] = PT_BLOCKED,
                                                [PT_AGENT_EXITED] = PT_GONE};
    struct pt_pthread *core = self;

    pt_idleness_advance(&core->cores, time);
    if (thread->data && event < G_N_ELEMENTS(after)) {
        pt_states_move(core, thread->data, after[event]);
        if (event == PT_AGENT_BLOCKED)
            pt_polling_ask(core, thread->data);
    }
    PASS_ON(core, thread_event, thread, event, time);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    struct pt_pthread *core = self;

    if (HAS_HOOK(core, thread_end))
        core->level->hooks.thread_end(core->level_self, thread);
    pt_states_remove_thread(core, thread->data);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct pt_pthread *core = self;

    pt_sync_libraries_add_module(core->libraries, process->data, mapped);
    PASS_ON(core, module, process, mapped, time);
}

static void lost(void *self, uint64_t time)
{
    struct pt_pthread *core = self;

    pt_polling_distrust(core);
    PASS_ON(core, lost, time);
}

static void before_batch(void *self)
{
    struct pt_pthread *core = self;

    PASS_ON(core, before_batch);
}

static void tell_of_limits(struct pt_pthread *core)
{
    struct pt_agent_host *host = core->host;

    if (!core->lacks_switches && g_str_equal(host->fact(host, "engine"), "signal")) {
        core->lacks_switches = true;
        host->note(host, false,
                   "idleness and off-cpu are rough: the signal engine sees no context switches",
                   NULL);
    }
    if (core->has_sampled && !core->knows_run_time && core->thread_count > 1)
        host->note(host, false, "idleness is charged to no code, since no event measures time",
                   "add -e cpu-clock or -e cycles");
}

static void after_batch(void *self, uint64_t time)
{
    struct pt_pthread *core = self;

    pt_idleness_advance(&core->cores, time);
    pt_polling_round(core);
    pt_states_book(core);
    tell_of_limits(core);
    PASS_ON(core, after_batch, time);
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    pt_sync_libraries_see_frame(((struct pt_pthread *)self)->libraries, walk);
    return PT_AGENT_DECLINED;
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct pt_pthread *core = self;

    pt_idleness_advance(&core->cores, taken->time);
    /* By now the threads that were there before us are known, and so is their code. */
    if (!core->has_sampled)
        pt_polling_round(core);
    core->has_sampled = true;
    core->knows_run_time |= taken->run_time != 0;
    if (thread->data)
        pt_states_take_sample(core, thread->data, taken,
                              pt_sync_libraries_is_spinning(core->libraries, thread->data, taken));
    PASS_ON(core, sample, thread, taken);
}

static uint64_t listen_to_level(void *self, struct pt_agent_outbox *outbox)
{
    struct pt_pthread *core = self;

    if (!HAS_HOOK(core, listen))
        return PT_TIME_END;
    return core->level->hooks.listen(core->level_self, outbox);
}

static void message(void *self, struct pt_agent_thread *thread,
                    const struct pt_agent_message *posted)
{
    struct pt_pthread *core = self;

    PASS_ON(core, message, thread, posted);
}

const struct pt_agent pt_pthread_agent = {
    .version = PT_AGENT_VERSION,
    .name = "pthread",
    .start = start,
    .finish = finish,
    .process_start = process_start,
    .process_exec = process_exec,
    .process_end = process_end,
    .thread_start = thread_start,
    .thread_event = thread_event,
    .thread_end = thread_end,
    .module = module,
    .lost = lost,
    .before_batch = before_batch,
    .after_batch = after_batch,
    .step = step,
    .sample = sample,
    .listen = listen_to_level,
    .message = message,
};
