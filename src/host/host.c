/* The agents' lifetimes, and the events that they are told of. */
#include "src/host/hosted_agent.h"

#include "src/base/clock.h"
#include "src/host/lock_waits.h"
#include "src/host/probes.h"
#include "src/host/unseen_locks.h"

struct pt_host *pt_host_create(const struct pt_target *target, struct pt_walker *walker,
                               struct pt_host_options options)
{
    struct pt_host *host = g_new0(struct pt_host, 1);

    host->target = target;
    host->walker = walker;
    host->options = options;
    host->environment = g_get_environ();
    host->served_at_overflow = g_hash_table_new(NULL, NULL);
    pt_host_init_stepping(host);
    pthread_mutex_init(&host->naming, NULL);
    host->context_ids =
        pt_context_ids_create(target->profile, target->live && !options.count_calls);
    host->lock_waits = pt_lock_waits_create(target);
    host->unseen_locks = pt_unseen_locks_create(target->profile);
    return host;
}

static void destroy_agent(struct pt_hosted_agent *hosted)
{
    if (hosted->self && hosted->agent->finish)
        hosted->agent->finish(hosted->self);
    for (uint32_t i = 0; i < hosted->metrics->len; i++)
        g_free(g_array_index(hosted->metrics, struct pt_hosted_metric, i).name);
    g_array_unref(hosted->metrics);
    pt_channel_reader_destroy(hosted->channel);
    g_free(hosted);
}

void pt_host_destroy(struct pt_host *host)
{
    for (uint32_t i = 0; i < host->count; i++)
        destroy_agent(host->agents[i]);
    pt_context_ids_destroy(host->context_ids);
    g_strfreev(host->environment);
    g_hash_table_unref(host->served_at_overflow);
    pt_host_deinit_stepping(host);
    pthread_mutex_destroy(&host->naming);
    pt_lock_waits_destroy(host->lock_waits);
    pt_unseen_locks_destroy(host->unseen_locks);
    g_free(host->blocked);
    g_free(host->variable);
    g_free(host);
}

void pt_host_add(struct pt_host *host, const struct pt_agent *agent, bool requested)
{
    struct pt_hosted_agent *hosted = g_new0(struct pt_hosted_agent, 1);
    struct pt_agent_host *services = &hosted->services;

    *services = (struct pt_agent_host){.version = PT_AGENT_VERSION,
                                       .live = host->target->live,
                                       .launching = host->options.launching,
                                       .requested = requested,
                                       .only_named = host->options.only_named,
                                       .count_calls = host->options.count_calls};
    pt_offer_run_services(services);
    pt_offer_target_services(services);
    pt_offer_profile_services(services);
    pt_offer_wait_services(services);
    pt_offer_overflow_services(services);
    pt_offer_probe_services(services);
    pt_offer_code_services(services);
    pt_offer_stack_services(services);
    pt_offer_walk_services(services);
    pt_offer_lock_wait_services(services);
    pt_offer_unseen_lock_services(services);
    hosted->host = host;
    hosted->agent = agent;
    hosted->index = host->count;
    hosted->metrics = g_array_new(false, false, sizeof(struct pt_hosted_metric));

    if (host->count == PT_MAX_AGENTS)
        services->fail(services, "too many agents", "the limit is " G_STRINGIFY(PT_MAX_AGENTS));
    else
        hosted->self = agent->start(services);
    if (hosted->self && !hosted->failed)
        host->agents[host->count++] = hosted;
    else
        destroy_agent(hosted);
}

void pt_host_use_overflow(struct pt_host *host, struct pt_overflow_handler *overflow)
{
    host->overflow = overflow;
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
    FOR_EACH_AGENT (hosted, host, listen) {
        if (hosted->listens)
            host->options.add_source(host->options.user, pt_hosted_listener(hosted, NULL));
    }
    FOR_EACH_AGENT (hosted, host, message) {
        if (hosted->channel)
            host->options.add_source(host->options.user,
                                     pt_hosted_listener(hosted, g_steal_pointer(&hosted->channel)));
    }
}

static void tell_mapping(struct pt_host *host, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(host->target->tasks, event->pid);
    const struct pt_mapping *mapping =
        process ? pt_space_find(&process->space, event->mapping.start) : NULL;

    if (!mapping || !mapping->executable)
        return;
    if (!process->handles) {
        pt_host_introduce_process(host, process, NULL);
        return;
    }
    for (uint32_t i = 0; mapping->module->kind == PT_MODULE_FILE && i < host->count; i++) {
        if (process->handles[i].claims.count)
            pt_space_map(&process->handles[i].claims,
                         &(struct pt_mapping){.start = mapping->start, .end = mapping->end});
    }
    pt_host_show_module(host, process, mapping);
}

static void tell_exec(struct pt_host *host, struct pt_task_process *process)
{
    if (!process->handles)
        return;
    for (uint32_t i = 0; i < host->count; i++) {
        pt_space_deinit(&process->handles[i].claims);
        pt_space_init(&process->handles[i].claims);
        process->handles[i].sharing = PT_AGENT_ONE_AT_A_TIME;
    }
    pt_probes_detach(host, process->pid);
    pt_host_stop_at_overflow(host, process);
    pt_unseen_locks_end_program(host->unseen_locks, process);
    FOR_EACH_AGENT (hosted, host, process_exec)
        hosted->agent->process_exec(hosted->self, &process->handles[hosted->index].shown,
                                    host->time);
}

static void tell_thread_event(struct pt_host *host, struct pt_task *task,
                              enum pt_agent_thread_event event)
{
    FOR_EACH_AGENT (hosted, host, thread_event)
        hosted->agent->thread_event(hosted->self, pt_hosted_thread(hosted, task), event,
                                    host->time);
}

static void tell_message(struct pt_host *host, struct pt_task *task, const struct pt_event *event)
{
    struct pt_agent_message message = {.time = event->time,
                                       .pid = event->pid,
                                       .tid = event->tid,
                                       .bytes = event->message.bytes,
                                       .size = event->message.size};

    FOR_EACH_AGENT (hosted, host, message) {
        if (strcmp(hosted->agent->name, event->message.agent) != 0)
            continue;
        hosted->message = event;
        hosted->agent->message(hosted->self, pt_hosted_thread(hosted, task), &message);
        hosted->message = NULL;
        host->described_task = NULL;
    }
}

/* A target must not be able to invent threads, which would never end. */
static bool has_known_sender(struct pt_host *host, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(host->target->tasks, event->pid);

    if (process && pt_tasks_find_in(host->target->tasks, process, event->tid))
        return true;
    host->agents[0]->services.note(&host->agents[0]->services, true,
                                   "an agent's records from unknown threads were left out, as from "
                                   "another PID or time namespace",
                                   "run prof-top in the program's own namespace");
    return false;
}

static void tell_of_thread(struct pt_host *host, const struct pt_event *event)
{
    struct pt_task *task = pt_tasks_get(host->target->tasks, event->pid, event->tid);

    if (event->kind == PT_EVENT_EXEC)
        tell_exec(host, task->process);
    if (event->kind == PT_EVENT_FORK && !task->process->handles &&
        event->pid != event->fork.parent_pid)
        pt_host_introduce_process(
            host, task->process,
            pt_tasks_find_process(host->target->tasks, event->fork.parent_pid));
    pt_host_introduce_thread(host, task);
    if (event->kind == PT_EVENT_MESSAGE)
        tell_message(host, task, event);
    else if (event->kind == PT_EVENT_EXIT)
        tell_thread_event(host, task, PT_AGENT_EXITED);
    else if (event->kind == PT_EVENT_WAKE && event->tid)
        tell_thread_event(host, task, PT_AGENT_WOKEN);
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
        FOR_EACH_AGENT (hosted, host, lost)
            hosted->agent->lost(hosted->self, event->time);
        break;
    case PT_EVENT_FORK:
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
    case PT_EVENT_EXIT:
    case PT_EVENT_SWITCH:
    case PT_EVENT_WAKE:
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

void pt_host_weigh(struct pt_host *host, const struct pt_walk *walk, struct pt_agent_sample *sample)
{
    struct pt_task *task = walk->task;

    FOR_EACH_AGENT (hosted, host, sample) {
        uint32_t before = (uint32_t)sample->context;
        pt_agent_context_id shown = pt_context_ids_lend(host->context_ids, task, before);
        uint32_t after;

        sample->context = shown;
        sample->was_stepped = walk->stepped_by >> hosted->index & 1;
        hosted->agent->sample(hosted->self, pt_hosted_thread(hosted, task), sample);
        sample->context =
            sample->context != shown && pt_hosted_take_context(hosted, sample->context, &after)
                ? after
                : before;
    }
    pt_lock_waits_sample(host->lock_waits, task,
                         pt_context_ids_lend(host->context_ids, task, (uint32_t)sample->context));
    host->workers->sample = NULL;
}

void pt_host_renumber(struct pt_host *host, struct pt_renumbering *renumbering)
{
    pt_lock_waits_renumber(host->lock_waits, renumbering);
    pt_context_ids_renumber(host->context_ids, renumbering);
    host->workers->row_counts[PT_TABLE_CONTEXTS] = 0;
}

void pt_host_before_batch(struct pt_host *host)
{
    FOR_EACH_AGENT (hosted, host, before_batch)
        hosted->agent->before_batch(hosted->self);
}

void pt_host_after_batch(struct pt_host *host, uint64_t time)
{
    host->time = time == PT_TIME_END ? host->time : MAX(host->time, time);
    FOR_EACH_AGENT (hosted, host, after_batch)
        hosted->agent->after_batch(hosted->self, host->time);
    pt_lock_waits_after_batch(host->lock_waits, host->time);
    pt_unseen_locks_after_batch(host->unseen_locks, host->time);
}

/* An agent that has failed still hears of ends, so that it can free what it keeps for each. */

void pt_host_thread_gone(struct pt_host *host, struct pt_task *task)
{
    for (uint32_t i = 0; task->handles && task->tid && i < host->count; i++) {
        const struct pt_hosted_agent *hosted = host->agents[i];

        if (hosted->agent->thread_end && (!hosted->failed || task->handles[i].shown.data))
            hosted->agent->thread_end(hosted->self, &task->handles[i].shown);
    }
    pt_lock_waits_thread_gone(host->lock_waits, task);
    pt_context_ids_thread_gone(host->context_ids, task);
    if (host->described_task == task)
        host->described_task = NULL;
    g_clear_pointer(&task->handles, g_free);
}

void pt_host_process_gone(struct pt_host *host, struct pt_task_process *process)
{
    for (uint32_t i = 0; process->handles && i < host->count; i++) {
        const struct pt_hosted_agent *hosted = host->agents[i];

        if (hosted->agent->process_end && (!hosted->failed || process->handles[i].shown.data))
            hosted->agent->process_end(hosted->self, &process->handles[i].shown);
        pt_space_deinit(&process->handles[i].claims);
    }
    pt_probes_detach(host, process->pid);
    pt_host_stop_at_overflow(host, process);
    pt_unseen_locks_end_program(host->unseen_locks, process);
    g_clear_pointer(&process->handles, g_free);
}
