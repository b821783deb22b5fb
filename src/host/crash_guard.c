#include "src/host/crash_guard.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "src/base/fault.h"
#include "src/host/hosted_agent.h"

struct guard {
    struct pt_agent outer; /* first, so that start() finds the guard */
    struct pt_agent inner; /* a copy, in which hooks later than its version are NULL */
    struct pt_agent_host *host;
    void *self;
    struct dl_find_object code;
    atomic_bool crashed;
    struct guard *next;
};

static struct guard *guards;

static void give_up(struct guard *guard)
{
    guard->crashed = true;
    guard->host->fail(guard->host, "it crashed", "tell its author; gdb shows where");
}

/* Makes @call, in which `inner` is the agent, unless that has crashed. */
#define GUARD(the_guard, call)                                                                     \
    do {                                                                                           \
        struct pt_recovery recovery;                                                               \
        G_GNUC_UNUSED const struct pt_agent *inner = &(the_guard)->inner;                          \
        pt_recovery_enter(&recovery, (uintptr_t)(the_guard)->code.dlfo_map_start,                  \
                          (uintptr_t)(the_guard)->code.dlfo_map_end);                              \
        if (sigsetjmp(recovery.point, 0))                                                          \
            give_up(the_guard);                                                                    \
        else if (!(the_guard)->crashed)                                                            \
            (call);                                                                                \
        pt_recovery_leave(&recovery);                                                              \
    } while (0)

/* Defines the stand-in for a hook that returns nothing. */
#define HOOK(name, parameters, ...)                                                                \
    static void name parameters                                                                    \
    {                                                                                              \
        struct guard *guard = self;                                                                \
        GUARD(guard, inner->name(guard->self, ##__VA_ARGS__));                                     \
    }

HOOK(finish, (void *self))
HOOK(process_start, (void *self, struct pt_agent_process *process, uint64_t time), process, time)
HOOK(process_exec, (void *self, struct pt_agent_process *process, uint64_t time), process, time)
HOOK(process_end, (void *self, struct pt_agent_process *process), process)
HOOK(thread_start, (void *self, struct pt_agent_thread *thread, uint64_t time), thread, time)
HOOK(thread_event,
     (void *self, struct pt_agent_thread *thread, enum pt_agent_thread_event event, uint64_t time),
     thread, event, time)
HOOK(thread_end, (void *self, struct pt_agent_thread *thread), thread)
HOOK(module,
     (void *self, struct pt_agent_process *process, const struct pt_agent_module *mapped,
      uint64_t time),
     process, mapped, time)
HOOK(glance, (void *self, const struct pt_agent_glance *shown, struct pt_agent_outbox *outbox),
     shown, outbox)
HOOK(lost, (void *self, uint64_t time), time)
HOOK(after_batch, (void *self, uint64_t time), time)
HOOK(walk_end, (void *self, const struct pt_agent_walk *walk, bool whole), walk, whole)
HOOK(sample, (void *self, struct pt_agent_thread *thread, struct pt_agent_sample *shown), thread,
     shown)
HOOK(message, (void *self, struct pt_agent_thread *thread, const struct pt_agent_message *shown),
     thread, shown)

static void *start(struct pt_agent_host *host)
{
    struct guard *volatile guard = (struct guard *)pt_hosted_of(host)->agent;

    guard->host = host;
    pt_faults_catch();
    GUARD(guard, guard->self = inner->start(host));
    return guard->self ? guard : NULL;
}

static void before_batch(void *self)
{
    struct guard *guard = self;

    pt_faults_catch();
    if (guard->inner.before_batch)
        GUARD(guard, inner->before_batch(guard->self));
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    struct guard *guard = self;
    volatile enum pt_agent_step result = PT_AGENT_DECLINED;

    GUARD(guard, result = inner->step(guard->self, walk));
    return result;
}

static uint64_t listen_guarded(void *self, struct pt_agent_outbox *outbox)
{
    struct guard *guard = self;
    volatile uint64_t horizon = UINT64_MAX;

    GUARD(guard, horizon = inner->listen(guard->self, outbox));
    return horizon;
}

#define STAND_IN(name) .name = agent->name ? (name) : NULL

#define END_OF(hook) (offsetof(struct pt_agent, hook) + sizeof(void *))

/* How much of struct pt_agent an agent has, by the version that it was built for. */
static const size_t agent_sizes[] = {[1] = END_OF(glance), [2] = END_OF(glance)};

_Static_assert(sizeof(struct pt_agent) == 20 * sizeof(void *) &&
                   G_N_ELEMENTS(agent_sizes) == PT_AGENT_VERSION + 1,
               "a new hook needs a stand-in, a new version, and its size");
_Static_assert(sizeof(struct pt_agent_module) == 64 && sizeof(struct pt_agent_frame) == 40 &&
                   sizeof(struct pt_agent_native_frame) == 16 &&
                   sizeof(struct pt_agent_line) == 16 && sizeof(struct pt_agent_code) == 128 &&
                   sizeof(struct pt_agent_value) == 48 && sizeof(struct pt_agent_message) == 64 &&
                   sizeof(struct pt_agent_probe) == 48 && sizeof(struct pt_agent_hit) == 88,
               "built agents allocate these: add a new struct and a new service instead");

const struct pt_agent *pt_crash_guard_wrap(const struct pt_agent *loaded)
{
    struct guard *guard = g_new0(struct guard, 1);
    const struct pt_agent *agent = memcpy(&guard->inner, loaded, agent_sizes[loaded->version]);

    guard->outer = (struct pt_agent){
        .version = agent->version,
        .name = agent->name,
        .start = start,
        .before_batch = before_batch,
        .listen = agent->listen ? listen_guarded : NULL,
        STAND_IN(finish),
        STAND_IN(process_start),
        STAND_IN(process_exec),
        STAND_IN(process_end),
        STAND_IN(thread_start),
        STAND_IN(thread_event),
        STAND_IN(thread_end),
        STAND_IN(module),
        STAND_IN(lost),
        STAND_IN(after_batch),
        STAND_IN(step),
        STAND_IN(walk_end),
        STAND_IN(sample),
        STAND_IN(message),
        STAND_IN(glance),
    };
    _dl_find_object((void *)loaded, &guard->code);
    guard->next = guards;
    guards = guard;
    return &guard->outer;
}
