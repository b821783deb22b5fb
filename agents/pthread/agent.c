/* Chooses the level, and hands each of the host's calls to the parts that need it. */
#include "agents/pthread/agent.h"

#include <glib.h>
#include <stdatomic.h>

#include "agents/pthread/levels.h"
#include "src/base/clock.h"

struct pt_pthread {
    struct pt_agent_host *host;
    const struct pt_pthread_level *level; /* NULL at level 1 */
    void *level_self;
    atomic_bool fell_back;
    bool level_has_off_cpu;
};

#define HAS_HOOK(core, hook) ((core)->level && (core)->level->hooks.hook)

#define PASS_ON(core, hook, ...)                                                                   \
    do {                                                                                           \
        if (HAS_HOOK(core, hook) && !(core)->fell_back)                                            \
            (core)->level->hooks.hook((core)->level_self, ##__VA_ARGS__);                          \
    } while (0)

void **pt_pthread_thread_slot(const struct pt_agent_thread *thread)
{
    return (void **)&thread->data;
}

void **pt_pthread_process_slot(const struct pt_agent_process *process)
{
    return (void **)&process->data;
}

void pt_pthread_begin_wait(struct pt_pthread *core, struct pt_agent_thread *thread,
                           const struct pt_wait *wait, uint64_t time)
{
}

void pt_pthread_end_wait(struct pt_pthread *core, struct pt_agent_thread *thread, uint64_t time)
{
}

void pt_pthread_take_off_cpu(struct pt_pthread *core)
{
    core->level_has_off_cpu = true;
}

static void announce_level(struct pt_pthread *core, int number, const char *summary)
{
    g_autofree char *text = g_strdup_printf("waiting is measured at level %d: %s", number, summary);
    g_autofree char *digit = g_strdup_printf("%d", number);

    core->host->note(core->host, false, text, NULL);
    core->host->set_fact(core->host, "waiting-level", digit);
}

void pt_pthread_fall_back(struct pt_pthread *core, const char *cause, const char *remedy)
{
    g_autofree char *text = g_strdup_printf("locks are no longer followed: %s", cause);

    if (!atomic_exchange(&core->fell_back, true))
        core->host->note(core->host, true, text, remedy);
}

static void *start(struct pt_agent_host *host)
{
    if (!host->live)
        return NULL;

    struct pt_pthread *core = g_new0(struct pt_pthread, 1);
    core->host = host;
    for (const struct pt_pthread_level *const *level = pt_pthread_levels; *level; level++) {
        core->level_self = (*level)->start(core, host);
        if (core->level_self) {
            core->level = *level;
            announce_level(core, core->level->number, core->level->summary);
            break;
        }
    }
    return core;
}

static void finish(void *self)
{
    struct pt_pthread *core = self;

    if (HAS_HOOK(core, finish))
        core->level->hooks.finish(core->level_self);
    g_free(core);
}

static void process_start(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, process_start, process, time);
}

static void process_exec(void *self, struct pt_agent_process *process, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, process_exec, process, time);
}

static void process_end(void *self, struct pt_agent_process *process)
{
    struct pt_pthread *core = self;

    if (HAS_HOOK(core, process_end) && (!core->fell_back || *pt_pthread_process_slot(process)))
        core->level->hooks.process_end(core->level_self, process);
}

static void thread_start(void *self, struct pt_agent_thread *thread, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, thread_start, thread, time);
}

static void thread_event(void *self, struct pt_agent_thread *thread,
                         enum pt_agent_thread_event event, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, thread_event, thread, event, time);
}

static void thread_end(void *self, struct pt_agent_thread *thread)
{
    struct pt_pthread *core = self;

    if (HAS_HOOK(core, thread_end) && (!core->fell_back || *pt_pthread_thread_slot(thread)))
        core->level->hooks.thread_end(core->level_self, thread);
}

static void module(void *self, struct pt_agent_process *process,
                   const struct pt_agent_module *mapped, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, module, process, mapped, time);
}

static void lost(void *self, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, lost, time);
}

static void before_batch(void *self)
{
    struct pt_pthread *core = self;

    PASS_ON(core, before_batch);
}

static void after_batch(void *self, uint64_t time)
{
    struct pt_pthread *core = self;

    PASS_ON(core, after_batch, time);
}

static void sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *taken)
{
    struct pt_pthread *core = self;

    PASS_ON(core, sample, thread, taken);
}

static uint64_t listen_to_level(void *self, struct pt_agent_outbox *outbox)
{
    struct pt_pthread *core = self;

    if (!HAS_HOOK(core, listen) || core->fell_back)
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
    .sample = sample,
    .listen = listen_to_level,
    .message = message,
};
