/* The agents' lifetimes, and the news that they get. */
#include "src/host/hosted_agent.h"

#include "src/base/clock.h"
#include "src/host/probes.h"

/* Loops over the agents that are switched on and have the function @hook. */
#define FOR_EACH_AGENT(guest, host, hook)                                                          \
    for (struct pt_hosted_agent **next_ = (host)->guests, *(guest);                                \
         next_ < (host)->guests + (host)->count && ((guest) = *next_); next_++)                    \
        if ((guest)->agent->hook && !(guest)->failed)

struct pt_host *pt_host_create(struct pt_parts *parts)
{
    struct pt_host *host = g_new0(struct pt_host, 1);

    host->parts = parts;
    host->environment = g_get_environ();
    return host;
}

static void destroy_guest(struct pt_hosted_agent *guest)
{
    if (guest->self && guest->agent->finish)
        guest->agent->finish(guest->self);
    for (uint32_t i = 0; i < guest->metrics->len; i++)
        g_free(g_array_index(guest->metrics, struct pt_hosted_metric, i).name);
    g_array_unref(guest->metrics);
    pt_channel_reader_destroy(guest->channel);
    g_free(guest);
}

void pt_host_destroy(struct pt_host *host)
{
    for (uint32_t i = 0; i < host->count; i++)
        destroy_guest(host->guests[i]);
    for (int i = 0; i < PT_KEPT_RENUMBERINGS; i++)
        g_free(host->renumberings[i]);
    g_strfreev(host->environment);
    g_free(host);
}

void pt_host_add(struct pt_host *host, const struct pt_agent *agent, bool launching, bool requested)
{
    struct pt_hosted_agent *guest = g_new0(struct pt_hosted_agent, 1);
    struct pt_agent_host *services = &guest->services;

    *services = (struct pt_agent_host){.version = PT_AGENT_VERSION,
                                       .live = host->parts->live,
                                       .launching = launching,
                                       .requested = requested,
                                       .only_named = host->parts->only_named,
                                       .count_calls = host->parts->count_calls};
    pt_offer_run_services(services);
    pt_offer_target_services(services);
    pt_offer_profile_services(services);
    pt_offer_overflow_services(services);
    pt_offer_probe_services(services);
    pt_offer_code_services(services);
    pt_offer_walk_services(services);
    guest->host = host;
    guest->agent = agent;
    guest->index = host->count;
    guest->metrics = g_array_new(false, false, sizeof(struct pt_hosted_metric));

    if (host->count == PT_MAX_AGENTS)
        services->fail(services, "too many agents", "the limit is " G_STRINGIFY(PT_MAX_AGENTS));
    else
        guest->self = agent->start(services);
    if (guest->self && !guest->failed)
        host->guests[host->count++] = guest;
    else
        destroy_guest(guest);
}

char *const *pt_host_environment(const struct pt_host *host)
{
    return host->environment;
}

bool pt_host_follows_switches(const struct pt_host *host)
{
    return host->follows_switches;
}

void pt_host_start_listening(struct pt_host *host)
{
    FOR_EACH_AGENT (guest, host, listen) {
        if (guest->listens)
            pt_queue_add(host->parts->queue, pt_hosted_listener(guest, NULL));
    }
    FOR_EACH_AGENT (guest, host, message) {
        if (guest->channel)
            pt_queue_add(host->parts->queue,
                         pt_hosted_listener(guest, g_steal_pointer(&guest->channel)));
    }
}

struct pt_agent_module pt_hosted_module(const struct pt_mapping *mapping)
{
    struct pt_module *module = mapping->module;

    return (struct pt_agent_module){.name = module->name,
                                    .path = module->path,
                                    .build_id = module->build_id,
                                    .anonymous = module->kind == PT_MODULE_ANONYMOUS,
                                    .start = mapping->start,
                                    .end = mapping->end,
                                    .bias = mapping->bias,
                                    .handle = module};
}

static void show_module(struct pt_host *host, struct pt_task_process *process,
                        const struct pt_mapping *mapping)
{
    struct pt_agent_module module = pt_hosted_module(mapping);

    FOR_EACH_AGENT (guest, host, module)
        guest->agent->module(guest->self, &process->handles[guest->index].shown, &module,
                             host->time);
}

/* @parent is NULL unless its fork is the current event. */
static void introduce_process(struct pt_host *host, struct pt_task_process *process,
                              const struct pt_task_process *parent)
{
    process->handles = g_new0(struct pt_process_handle, host->count);
    for (uint32_t i = 0; i < host->count; i++) {
        process->handles[i].shown.pid = process->pid;
        process->handles[i].process = process;
        pt_space_init(&process->handles[i].claims);
    }
    FOR_EACH_AGENT (guest, host, process_start) {
        struct pt_agent_process *shown = &process->handles[guest->index].shown;

        shown->parent = parent && parent->handles ? &parent->handles[guest->index].shown : NULL;
        guest->agent->process_start(guest->self, shown, host->time);
        shown->parent = NULL;
    }
    for (size_t i = 0; i < process->space.count; i++) {
        if (process->space.mappings[i].executable)
            show_module(host, process, &process->space.mappings[i]);
    }
}

static void introduce_thread(struct pt_host *host, struct pt_task *task)
{
    if (!task->process->handles)
        introduce_process(host, task->process, NULL);
    if (task->handles)
        return;

    task->handles = g_new0(struct pt_thread_handle, host->count);
    for (uint32_t i = 0; i < host->count; i++) {
        task->handles[i].shown.tid = task->tid;
        task->handles[i].shown.process = &task->process->handles[i].shown;
        task->handles[i].task = task;
    }
    FOR_EACH_AGENT (guest, host, thread_start) {
        if (task->tid)
            guest->agent->thread_start(guest->self, &task->handles[guest->index].shown, host->time);
    }
}

struct pt_agent_thread *pt_hosted_thread(struct pt_hosted_agent *guest, struct pt_task *task)
{
    if (!task->handles)
        introduce_thread(guest->host, task);
    return &task->handles[guest->index].shown;
}

static void tell_mapping(struct pt_host *host, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(host->parts->tasks, event->pid);
    const struct pt_mapping *mapping =
        process ? pt_space_find(&process->space, event->mapping.start) : NULL;

    if (!mapping || !mapping->executable)
        return;
    if (!process->handles) {
        introduce_process(host, process, NULL);
        return;
    }
    for (uint32_t i = 0; mapping->module->kind == PT_MODULE_FILE && i < host->count; i++) {
        if (process->handles[i].claims.count)
            pt_space_map(&process->handles[i].claims,
                         &(struct pt_mapping){.start = mapping->start, .end = mapping->end});
    }
    show_module(host, process, mapping);
}

static void tell_exec(struct pt_host *host, struct pt_task_process *process)
{
    if (!process->handles)
        return;
    for (uint32_t i = 0; i < host->count; i++) {
        pt_space_deinit(&process->handles[i].claims);
        pt_space_init(&process->handles[i].claims);
    }
    pt_probes_detach(host, process->pid);
    FOR_EACH_AGENT (guest, host, process_exec)
        guest->agent->process_exec(guest->self, &process->handles[guest->index].shown, host->time);
}

static void tell_thread_event(struct pt_host *host, struct pt_task *task,
                              enum pt_agent_thread_event event)
{
    FOR_EACH_AGENT (guest, host, thread_event)
        guest->agent->thread_event(guest->self, pt_hosted_thread(guest, task), event, host->time);
}

static void tell_message(struct pt_host *host, struct pt_task *task, const struct pt_event *event)
{
    struct pt_agent_message message = {.time = event->time,
                                       .pid = event->pid,
                                       .tid = event->tid,
                                       .bytes = event->message.bytes,
                                       .size = event->message.size};

    FOR_EACH_AGENT (guest, host, message) {
        if (strcmp(guest->agent->name, event->message.agent) != 0)
            continue;
        guest->message = event;
        guest->agent->message(guest->self, pt_hosted_thread(guest, task), &message);
        guest->message = NULL;
    }
}

/* A target must not be able to invent threads, which would never end. */
static bool has_known_sender(struct pt_host *host, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(host->parts->tasks, event->pid);

    if (process && pt_tasks_find_in(host->parts->tasks, process, event->tid))
        return true;
    host->guests[0]->services.note(&host->guests[0]->services, true,
                                   "an agent's records from unknown threads were left out, as from "
                                   "another PID or time namespace",
                                   "run prof-top in the program's own namespace");
    return false;
}

static void tell_of_thread(struct pt_host *host, const struct pt_event *event)
{
    struct pt_task *task = pt_tasks_get(host->parts->tasks, event->pid, event->tid);

    if (event->kind == PT_EVENT_EXEC)
        tell_exec(host, task->process);
    if (event->kind == PT_EVENT_FORK && !task->process->handles &&
        event->pid != event->fork.parent_pid)
        introduce_process(host, task->process,
                          pt_tasks_find_process(host->parts->tasks, event->fork.parent_pid));
    introduce_thread(host, task);
    if (event->kind == PT_EVENT_MESSAGE)
        tell_message(host, task, event);
    else if (event->kind == PT_EVENT_EXIT)
        tell_thread_event(host, task, PT_AGENT_EXITED);
    else if (event->kind == PT_EVENT_SWITCH && event->tid)
        tell_thread_event(host, task,
                          !event->context_switch.out        ? PT_AGENT_SWITCHED_IN
                          : event->context_switch.preempted ? PT_AGENT_PREEMPTED
                                                            : PT_AGENT_BLOCKED);
}

void pt_host_tell(struct pt_host *host, const struct pt_event *event)
{
    host->time = event->time;
    if (!host->count)
        return;

    switch (event->kind) {
    case PT_EVENT_MAPPING:
        tell_mapping(host, event);
        break;
    case PT_EVENT_LOST:
        FOR_EACH_AGENT (guest, host, lost)
            guest->agent->lost(guest->self, event->time);
        break;
    case PT_EVENT_FORK:
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
    case PT_EVENT_EXIT:
    case PT_EVENT_SWITCH:
        tell_of_thread(host, event);
        break;
    case PT_EVENT_MESSAGE:
        if (!event->message.from_target || has_known_sender(host, event))
            tell_of_thread(host, event);
        break;
    default:
        break;
    }
}

void pt_host_weigh(struct pt_host *host, struct pt_task *task, struct pt_agent_sample *sample)
{
    FOR_EACH_AGENT (guest, host, sample) {
        uint32_t before = (uint32_t)sample->context;
        pt_agent_context_id shown = pt_host_show_context(host, before);
        uint32_t after;

        sample->context = shown;
        guest->agent->sample(guest->self, pt_hosted_thread(guest, task), sample);
        sample->context =
            sample->context != shown && pt_hosted_take_context(guest, sample->context, &after)
                ? after
                : before;
    }
}

void pt_host_before_batch(struct pt_host *host)
{
    FOR_EACH_AGENT (guest, host, before_batch)
        guest->agent->before_batch(guest->self);
}

void pt_host_after_batch(struct pt_host *host, uint64_t time)
{
    host->time = time == PT_TIME_END ? host->time : MAX(host->time, time);
    FOR_EACH_AGENT (guest, host, after_batch)
        guest->agent->after_batch(guest->self, host->time);
}

/* An agent that has failed still hears of ends, so that it can free what it keeps for each. */

void pt_host_thread_gone(struct pt_host *host, struct pt_task *task)
{
    for (uint32_t i = 0; task->handles && task->tid && i < host->count; i++) {
        const struct pt_hosted_agent *guest = host->guests[i];

        if (guest->agent->thread_end && (!guest->failed || task->handles[i].shown.data))
            guest->agent->thread_end(guest->self, &task->handles[i].shown);
    }
    g_clear_pointer(&task->handles, g_free);
}

void pt_host_process_gone(struct pt_host *host, struct pt_task_process *process)
{
    for (uint32_t i = 0; process->handles && i < host->count; i++) {
        const struct pt_hosted_agent *guest = host->guests[i];

        if (guest->agent->process_end && (!guest->failed || process->handles[i].shown.data))
            guest->agent->process_end(guest->self, &process->handles[i].shown);
        pt_space_deinit(&process->handles[i].claims);
    }
    pt_probes_detach(host, process->pid);
    g_clear_pointer(&process->handles, g_free);
}
