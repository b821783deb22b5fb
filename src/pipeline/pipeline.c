#include "src/pipeline/pipeline.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/bpf/support.h"
#include "src/host/host.h"
#include "src/pipeline/overload.h"
#include "src/pipeline/samples.h"
#include "src/pipeline/short_threads.h"
#include "src/stack/returns.h"
#include "src/stack/unwind_workers.h"
#include "src/target/mappings.h"
#include "src/target/owner.h"

/* Waking up costs as much as unwinding a dozen samples, so a calm target's are taken in batches. */
#define CALM_BATCH (80 * PT_MILLISECOND)
#define CALM_AFTER PT_SECOND

struct pt_pipeline {
    struct pt_parts parts;
    struct pt_host *host;
    struct pt_unwind_workers *crew;
    struct pt_overload pace;
    struct pt_short_threads short_threads;
    uint64_t stirred_at; /* by the latest event whose like is best handled at once */
    bool launching;
    pthread_t thread;
    bool running;
    int end_fd;
};

static void thread_gone(void *user, struct pt_task *task)
{
    struct pt_pipeline *pipeline = user;

    pt_host_thread_gone(pipeline->host, task);
    pt_row_writer_flush_thread(pipeline->parts.accounts, task);
}

static void process_gone(void *user, struct pt_task_process *process)
{
    pt_host_process_gone(((struct pt_pipeline *)user)->host, process);
    pt_code_table_destroy(process->code);
}

struct pt_pipeline *pt_pipeline_create(struct pt_profile *profile,
                                       const struct pt_pipeline_options *options)
{
    struct pt_pipeline *pipeline = g_new0(struct pt_pipeline, 1);
    struct pt_parts *parts = &pipeline->parts;

    parts->live = options->live;
    parts->count_calls = options->count_calls;
    parts->in_pid_namespace = options->live && pt_bpf_pid_namespace();
    parts->only_named = options->only_named;
    parts->profile = profile;
    parts->queue = pt_queue_create();
    parts->modules = pt_module_set_create(options->live);
    parts->naming = pt_locations_create(profile);
    parts->tasks = pt_tasks_create(profile, options->rank,
                                   (struct pt_task_listener){thread_gone, process_gone, pipeline});
    parts->walker = pt_walker_create(profile, parts->modules, parts->naming);
    parts->accounts = pt_row_writer_create(profile, parts->tasks);
    pipeline->host = pt_host_create(parts);
    pipeline->crew = pt_unwind_workers_create(parts->tasks);
    pipeline->launching = options->launching;
    pipeline->end_fd = eventfd(0, EFD_CLOEXEC);
    return pipeline;
}

/* Ends the tasks and the agents, which may still add to the profile as they go. */
static void wind_up(struct pt_pipeline *pipeline)
{
    if (!pipeline->host)
        return;
    pt_tasks_destroy(pipeline->parts.tasks);
    g_clear_pointer(&pipeline->host, pt_host_destroy);
    pt_row_writer_close(pipeline->parts.accounts);
}

void pt_pipeline_destroy(struct pt_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pt_pipeline_stop(pipeline);
    pt_error_destroy(pt_pipeline_finish(pipeline));
    wind_up(pipeline);
    pt_queue_destroy(pipeline->parts.queue);
    pt_row_writer_destroy(pipeline->parts.accounts);
    pt_unwind_workers_destroy(pipeline->crew);
    pt_walker_destroy(pipeline->parts.walker);
    pt_locations_destroy(pipeline->parts.naming);
    pt_module_set_destroy(pipeline->parts.modules);
    close(pipeline->end_fd);
    g_free(pipeline);
}

void pt_pipeline_derive(struct pt_pipeline *pipeline, const char *name, const char *formula)
{
    struct pt_metric metric = {
        .name = name, .formula = formula, .kind = PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO};

    pt_row_writer_add_metric(pipeline->parts.accounts, &metric);
}

void pt_pipeline_count_returns(struct pt_pipeline *pipeline, bool with_durations)
{
    pt_returns_add_metrics(&pipeline->parts, with_durations);
}

void pt_pipeline_add_agent(struct pt_pipeline *pipeline, const struct pt_agent *agent,
                           bool requested)
{
    pt_host_add(pipeline->host, agent, pipeline->launching, requested);
}

char *const *pt_pipeline_environment(const struct pt_pipeline *pipeline)
{
    return pt_host_environment(pipeline->host);
}

bool pt_pipeline_needs_switches(const struct pt_pipeline *pipeline)
{
    return pt_host_follows_switches(pipeline->host);
}

GPtrArray *pt_pipeline_agent_metrics(const struct pt_pipeline *pipeline)
{
    return pt_row_writer_waiting_metrics(pipeline->parts.accounts);
}

void pt_pipeline_use_overflow(struct pt_pipeline *pipeline, struct pt_overflow *overflow)
{
    pipeline->parts.overflow = overflow;
}

static void deliver(void *user, uint32_t source, const struct pt_event *event)
{
    struct pt_pipeline *pipeline = user;
    const struct pt_parts *parts = &pipeline->parts;

    if (parts->live && !source)
        pt_short_threads_observe(&pipeline->short_threads, parts, event);
    switch (event->kind) {
    case PT_EVENT_SAMPLE:
        pipeline->pace.spell.samples++;
        if (pt_samples_take(&pipeline->parts, pipeline->host, pipeline->crew, source, event))
            pipeline->stirred_at = event->time;
        return;
    case PT_EVENT_RETURN:
        pt_returns_take(parts, event);
        return;
    case PT_EVENT_STACK_PAGES:
        pt_deep_copy_update(&pt_tasks_get(parts->tasks, event->pid, event->tid)->mirror,
                            event->stack_pages.pages, event->stack_pages.count);
        return;
    case PT_EVENT_MAPPING:
        /* All processes outside the PID namespace share pid 0, and would mix their mappings. */
        if (!event->pid)
            return;
        pipeline->stirred_at = event->time;
        if (!pt_mappings_take(parts, event))
            return;
        break;
    case PT_EVENT_EXIT:
        pt_row_writer_flush_thread(parts->accounts,
                                   pt_tasks_get(parts->tasks, event->pid, event->tid));
        /* fall through */
    case PT_EVENT_FORK:
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
        pt_tasks_sweep(parts->tasks, event->time);
        pt_tasks_apply(parts->tasks, event);
        pt_mappings_follow_task(parts, event);
        if (parts->live && event->pid == event->tid && event->kind != PT_EVENT_EXIT)
            pt_note_owner(parts->profile, event->pid);
        pipeline->stirred_at = event->time;
        break;
    case PT_EVENT_SWITCH:
    case PT_EVENT_MESSAGE:
        break;
    case PT_EVENT_CPU_TIME:
        /* No event tells of a setuid(). */
        if (parts->live && event->pid == event->tid)
            pt_note_owner(parts->profile, event->pid);
        pt_row_writer_apply(parts->accounts, source, event);
        break;
    case PT_EVENT_LOST:
        /* The other sources lose records of their own, which a lower rate would not save. */
        pipeline->pace.spell.lost += source ? 0 : event->lost;
        /* fall through */
    default:
        pt_row_writer_apply(parts->accounts, source, event);
    }
    pt_host_tell(pipeline->host, event);
}

static void prepare(void *user)
{
    pt_host_before_batch(((struct pt_pipeline *)user)->host);
}

static void look_ahead(void *user, const struct pt_event *const *events, size_t count,
                       size_t batch_size)
{
    pt_unwind_workers_look_ahead(((struct pt_pipeline *)user)->crew, events, count, batch_size);
}

/* Between batches, when only the tasks and the agents hold contexts. */
static void keep_within_bounds(struct pt_pipeline *pipeline)
{
    pt_profile_lock(pipeline->parts.profile);
    struct pt_renumbering *renumbering = pt_profile_compact(pipeline->parts.profile);
    pt_profile_unlock(pipeline->parts.profile);

    if (renumbering) {
        pt_tasks_forget_paths(pipeline->parts.tasks);
        pt_host_renumber(pipeline->host, renumbering);
    }
}

static void explain_gaps(struct pt_pipeline *pipeline, uint64_t time)
{
    const struct pt_parts *parts = &pipeline->parts;

    pt_overload_check(&pipeline->pace, parts->profile, time, pt_queue_was_starved(parts->queue));
    pt_short_threads_check(&pipeline->short_threads, parts->profile, time);
}

static void *run(void *user)
{
    struct pt_pipeline *pipeline = user;
    const struct pt_parts *parts = &pipeline->parts;
    struct pt_queue_consumer consumer = {prepare, look_ahead, deliver, pipeline};

    for (uint64_t horizon = 0;;) {
        bool calm = parts->live && horizon > pipeline->stirred_at + CALM_AFTER;

        horizon = pt_queue_pump(parts->queue, &consumer, calm ? horizon + CALM_BATCH : 0);
        pt_host_after_batch(pipeline->host, horizon);
        pt_locations_request_names(parts->naming, parts->live);
        if (horizon == PT_TIME_END)
            break;
        pt_row_writer_flush_metrics(parts->accounts);
        pt_tasks_sweep(parts->tasks, horizon);
        if (parts->live && horizon) {
            pt_row_writer_tick(parts->accounts, horizon);
            explain_gaps(pipeline, horizon);
            keep_within_bounds(pipeline);
        }
    }
    if (parts->live)
        explain_gaps(pipeline, PT_TIME_END);
    wind_up(pipeline);
    pt_locations_request_names(parts->naming, true);
    eventfd_write(pipeline->end_fd, 1);
    return NULL;
}

void pt_pipeline_start(struct pt_pipeline *pipeline, struct pt_source *const *sources, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pt_queue_add(pipeline->parts.queue, sources[i]);
    pt_host_start_listening(pipeline->host);
    pipeline->thread = pt_thread_start("pt-unwind", run, pipeline);
    pipeline->running = true;
}

void pt_pipeline_stop(struct pt_pipeline *pipeline)
{
    pt_queue_stop(pipeline->parts.queue);
}

int pt_pipeline_end_fd(const struct pt_pipeline *pipeline)
{
    return pipeline->end_fd;
}

struct pt_error *pt_pipeline_finish(struct pt_pipeline *pipeline)
{
    if (pipeline->running)
        pthread_join(pipeline->thread, NULL);
    pipeline->running = false;
    return pt_queue_take_error(pipeline->parts.queue);
}

bool pt_pipeline_await_names(struct pt_pipeline *pipeline, uint64_t timeout)
{
    return pt_locations_await_names(pipeline->parts.naming, timeout);
}
