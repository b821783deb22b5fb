/* Chooses the level, and hands each of the host's calls to the parts that need it. */
#include "agents/pthread/agent.h"

#include <unistd.h>

#include "agents/pthread/futex/wait_reason.h"
#include "agents/pthread/polling.h"
#include "agents/pthread/sync_libraries.h"
#include "src/base/clock.h"
#include "src/base/note_prefixes.h"

#define PASS_ON(agent, hook, ...)                                                                  \
    do {                                                                                           \
        for (size_t i_ = 0; i_ < G_N_ELEMENTS(levels); i_++) {                                     \
            if ((agent)->level_selves[i_] && levels[i_]->hooks.hook)                               \
                levels[i_]->hooks.hook((agent)->level_selves[i_], ##__VA_ARGS__);                  \
        }                                                                                          \
    } while (0)

/* The best first. */
static const struct pt_pthread_level *const levels[] = {
    [PT_INTERPOSED_SLOT] = &pt_interposed_level,
#ifdef PT_HAVE_BPF
    [PT_FUTEX_SLOT] = &pt_futex_level,
#endif
};

/* @level is NULL for the first. */
static void announce_level(struct pt_pthread *agent, const struct pt_pthread_level *level)
{
    int number = level ? level->number : 1;
    g_autofree char *digit = g_strdup_printf("%d", number);
    g_autofree char *text = g_strconcat(
        PT_HOW_LOCKS_ARE_MEASURED,
        level ? level->summary : "estimated by polling, and idleness is an estimate too", NULL);
    bool root_would_help =
        geteuid() && !g_str_equal(agent->host->fact(agent->host, "engine"), "signal");
    const char *remedy = root_would_help
                             ? "for exact waits, run as root, or launch with --agent pthread"
                             : "for exact waits, launch with --agent pthread";

    agent->host->note(agent->host, false, text, level ? NULL : remedy);
    agent->host->set_fact(agent->host, "waiting-level", digit);
}

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct pt_pthread *agent = g_new0(struct pt_pthread, 1);
    agent->host = host;
    agent->machine.host = host;
    agent->machine.metric = host->add_metric(host, "idleness", PT_AGENT_NANOSECONDS);
    agent->libraries = pt_sync_libraries_create(host);
    agent->judge = pt_futex_judge_create(host);
    agent->machine.cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    host->follow_switches(host);

    const struct pt_pthread_level *best = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        agent->level_selves[i] = levels[i]->start(agent, host);
        agent->traces_blocks |= agent->level_selves[i] && levels[i]->number == 2;
        best = best || !agent->level_selves[i] ? best : levels[i];
    }
    announce_level(agent, best);
    return agent;
}

static void finish(void *self)
{
    struct pt_pthread *agent = self;

    PASS_ON(agent, finish);
    pt_sync_libraries_destroy(agent->libraries);
    pt_futex_judge_destroy(agent->judge);
    g_free(agent);
}

static void process_start(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_pthread *agent = self;

    pt_states_add_process(agent, process);
    PASS_ON(agent, process_start, process, time);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_pthread *agent = self;

    pt_idleness_advance(&agent->machine, time);
    pt_states_exec(agent, process->data);
    PASS_ON(agent, process_exec, process, time);
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct pt_pthread *agent = self;

    PASS_ON(agent, process_end, process);
    pt_states_remove_process(agent, process->data);
}

static void thread_start(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct pt_pthread *agent = self;

    pt_idleness_advance(&agent->machine, time);
    pt_states_add_thread(agent, thread);
    pt_polling_recount(agent, thread->process->data);
    PASS_ON(agent, thread_start, thread, time);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    static const enum pt_sched_state after[] = {[PT_AGENT_SWITCHED_IN] = PT_ON_CPU,
                                                [PT_AGENT_PREEMPTED] = PT_READY,
                                                [PT_AGENT_BLOCKED] = PT_BLOCKED,
                                                [PT_AGENT_EXITED] = PT_GONE};
    struct pt_pthread *agent = self;

    pt_idleness_advance(&agent->machine, time);
    if (event == PT_AGENT_WOKEN) {
        if (thread->data)
            pt_states_wake(agent, thread->data);
        return;
    }
    if (thread->data && event < G_N_ELEMENTS(after)) {
        pt_states_move(agent, thread->data, after[event]);
        if (event == PT_AGENT_BLOCKED)
            pt_polling_ask(agent, thread->data);
    }
    PASS_ON(agent, thread_event, thread, event, time);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    struct pt_pthread *agent = self;

    PASS_ON(agent, thread_end, thread);
    pt_states_remove_thread(agent, thread->data);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct pt_pthread *agent = self;

    if (!mapped->anonymous)
        ((struct pt_pthread_process *)process->data)->mapped_at = time;
    pt_sync_libraries_add_module(agent->libraries, process->data, mapped);
    PASS_ON(agent, module, process, mapped, time);
}

static void lost(void *self, uint64_t time)
{
    struct pt_pthread *agent = self;

    pt_polling_doubt_all(agent);
    PASS_ON(agent, lost, time);
}

static void note_limits(struct pt_pthread *agent)
{
    struct pt_agent_host *host = agent->host;

    if (!agent->lacks_switches && g_str_equal(host->fact(host, "engine"), "signal")) {
        agent->lacks_switches = true;
        host->note(host, false,
                   "idleness and off-cpu are rough: the signal engine sees no context switches",
                   NULL);
    }
    if (agent->has_sampled && !agent->knows_run_time && agent->thread_count > 1)
        host->note(host, false, "idleness is charged to no code, since no event measures time",
                   "add -e cpu-clock or -e cycles");
}

static void after_batch(void *self, uint64_t time)
{
    struct pt_pthread *agent = self;

    pt_idleness_advance(&agent->machine, time);
    pt_polling_round(agent);
    pt_states_book(agent);
    note_limits(agent);
    PASS_ON(agent, after_batch, time);
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    pt_sync_libraries_see_frame(((struct pt_pthread *)self)->libraries, walk);
    return PT_AGENT_DECLINED;
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct pt_pthread *agent = self;

    pt_idleness_advance(&agent->machine, taken->time);
    /* By now the threads that were there before us are known, and so is their code. */
    if (!agent->has_sampled)
        pt_polling_round(agent);
    agent->has_sampled = true;
    agent->knows_run_time |= taken->run_time != 0;
    if (thread->data)
        pt_states_take_sample(agent, thread->data, taken,
                              pt_sync_libraries_is_spinning(agent->libraries, thread->data, taken));
    /* Our own library is not to be blamed for a hold. */
    if (!pt_sync_libraries_is_in_preloaded(agent->libraries, thread, taken))
        PASS_ON(agent, sample, thread, taken);
}

static uint64_t listen_to_level(void *self, struct pt_agent_outbox *outbox)
{
    struct pt_pthread *agent = self;

    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        if (agent->level_selves[i] && levels[i]->hooks.listen)
            return levels[i]->hooks.listen(agent->level_selves[i], outbox);
    }
    return PT_TIME_END;
}

static void message(void *self, struct pt_agent_thread *thread,
                    const struct pt_agent_message *posted)
{
    struct pt_pthread *agent = self;

    PASS_ON(agent, message, thread, posted);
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
    .after_batch = after_batch,
    .step = step,
    .sample = sample,
    .listen = listen_to_level,
    .message = message,
};
