#include "src/pipeline/pipeline.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/bpf/loader.h"
#include "src/jitcode/table.h"
#include "src/os/cpus.h"
#include "src/pipeline/overload.h"
#include "src/pipeline/queue.h"
#include "src/pipeline/samples.h"
#include "src/pipeline/short_threads.h"
#include "src/pipeline/waits.h"
#include "src/stack/returns.h"
#include "src/stack/thread_stack.h"
#include "src/target/mappings.h"
#include "src/target/owner.h"
#include "src/target/wall_time.h"

/* Waking up costs as much as unwinding a dozen samples, so a calm target's are taken in batches. */
#define CALM_BATCH (80 * PT_MILLISECOND)
#define CALM_AFTER PT_SECOND

_Static_assert(PT_QUEUE_SLICE <= PT_MAX_LOOK_AHEAD, "the workers must hold a slice");

struct pt_pipeline {
    struct pt_queue *queue;
    struct pt_stages stages;
    struct pt_waits *waits;
    struct pt_overload overload;
    struct pt_short_threads short_threads;
    uint64_t time;      /* up to which all events have come */
    uint64_t urgent_at; /* by the latest event whose like is best handled at once */
    pthread_t thread;
    bool running;
    int end_fd;
};

static void thread_gone(void *user, struct pt_task *task)
{
    struct pt_pipeline *pipeline = user;

    pt_host_thread_gone(pipeline->stages.host, task);
    pt_wall_time_thread_gone(pipeline->stages.target.wall_time, task, pipeline->time);
    pt_waits_thread_gone(pipeline->waits, task);
    pt_row_writer_flush_thread(pipeline->stages.target.rows, task);
    pt_thread_stack_destroy(task->stack);
}

static void process_gone(void *user, struct pt_task_process *process)
{
    pt_host_process_gone(((struct pt_pipeline *)user)->stages.host, process);
    pt_code_table_destroy(process->code);
}

static void add_source(void *user, struct pt_source *source)
{
    pt_queue_add(((struct pt_pipeline *)user)->queue, source);
}

static void start_glancing(void *user)
{
    struct pt_pipeline *pipeline = user;

    pt_queue_preview(pipeline->queue, pt_host_glance, pipeline->stages.host);
}

struct pt_pipeline *pt_pipeline_create(struct pt_profile *profile,
                                       const struct pt_pipeline_options *options)
{
    struct pt_pipeline *pipeline = g_new0(struct pt_pipeline, 1);
    struct pt_stages *stages = &pipeline->stages;
    struct pt_target *target = &stages->target;

    *target = (struct pt_target){options->live, profile, pt_module_set_create(options->live),
                                 .locations = pt_locations_create(profile)};
    target->tasks = pt_tasks_create(profile, options->rank,
                                    (struct pt_task_listener){thread_gone, process_gone, pipeline});
    target->rows = pt_row_writer_create(profile, target->tasks);
    target->wall_time = pt_wall_time_create(profile, target->tasks, target->rows,
                                            options->live ? PT_CGROUP_ROOT : NULL);
    stages->walker = pt_walker_create(target);
    stages->field_names = pt_field_names_create(profile, options->live);
    stages->accesses = pt_accesses_create(target, stages->field_names, options->data);
    stages->host = pt_host_create(target, stages->walker,
                                  (struct pt_host_options){options->launching, options->count_calls,
                                                           options->only_named, add_source,
                                                           start_glancing, pipeline});
    stages->workers = pt_unwind_workers_create(target, pt_host_shared_hooks(stages->host));
    stages->in_pid_namespace = options->live && pt_bpf_pid_namespace();
    stages->keep_cpus = options->keep_cpus;
    pipeline->waits = pt_waits_create(target);
    pipeline->queue = pt_queue_create();
    pipeline->end_fd = eventfd(0, EFD_CLOEXEC);
    return pipeline;
}

/* Ends the tasks and the agents, which may still add to the profile as they go. */
static void finish_tasks_and_agents(struct pt_pipeline *pipeline)
{
    if (!pipeline->stages.host)
        return;
    pt_branch_tally_flush(&pipeline->stages.branches, pipeline->stages.target.profile);
    pt_waits_finish(pipeline->waits, pipeline->time);
    pt_tasks_destroy(pipeline->stages.target.tasks);
    g_clear_pointer(&pipeline->stages.host, pt_host_destroy);
    pt_row_writer_close(pipeline->stages.target.rows);
}

void pt_pipeline_destroy(struct pt_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pt_pipeline_stop(pipeline);
    pt_error_destroy(pt_pipeline_finish(pipeline));
    finish_tasks_and_agents(pipeline);
    pt_queue_destroy(pipeline->queue);
    pt_waits_destroy(pipeline->waits);
    pt_wall_time_destroy(pipeline->stages.target.wall_time);
    pt_row_writer_destroy(pipeline->stages.target.rows);
    pt_unwind_workers_destroy(pipeline->stages.workers);
    pt_accesses_destroy(pipeline->stages.accesses);
    pt_field_names_destroy(pipeline->stages.field_names);
    pt_walker_destroy(pipeline->stages.walker);
    pt_locations_destroy(pipeline->stages.target.locations);
    pt_module_set_destroy(pipeline->stages.target.modules);
    close(pipeline->end_fd);
    g_free(pipeline);
}

void pt_pipeline_derive(struct pt_pipeline *pipeline, const char *name, const char *formula)
{
    struct pt_metric metric = {
        .name = name, .formula = formula, .kind = PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO};

    pt_row_writer_add_metric(pipeline->stages.target.rows, &metric);
}

void pt_pipeline_count_returns(struct pt_pipeline *pipeline, bool with_durations)
{
    pt_returns_add_metrics(&pipeline->stages.target, with_durations);
}

void pt_pipeline_measure_wall_time(struct pt_pipeline *pipeline, bool has_switches)
{
    pt_wall_time_enable(pipeline->stages.target.wall_time, has_switches);
}

void pt_pipeline_set_main_thread(struct pt_pipeline *pipeline, uint32_t tid)
{
    pt_waits_set_main_thread(pipeline->waits, tid);
    pt_wall_time_watch_quota(pipeline->stages.target.wall_time, tid);
}

void pt_pipeline_add_agent(struct pt_pipeline *pipeline, const struct pt_agent *agent,
                           bool requested)
{
    pt_host_add(pipeline->stages.host, agent, requested);
}

char *const *pt_pipeline_environment(const struct pt_pipeline *pipeline)
{
    return pt_host_environment(pipeline->stages.host);
}

bool pt_pipeline_needs_switches(const struct pt_pipeline *pipeline)
{
    return pt_host_follows_switches(pipeline->stages.host);
}

GPtrArray *pt_pipeline_agent_metrics(const struct pt_pipeline *pipeline)
{
    return pt_row_writer_waiting_metrics(pipeline->stages.target.rows);
}

void pt_pipeline_use_overflow(struct pt_pipeline *pipeline, struct pt_overflow_handler *overflow)
{
    pipeline->stages.overflow = overflow;
    pt_host_use_overflow(pipeline->stages.host, overflow);
}

/* False if the event only made its range unknown. */
static bool apply_mapping(const struct pt_target *target, const struct pt_event *event)
{
    enum pt_mapping_effect effect = pt_mappings_apply(target, event);

    if (effect == PT_MAPPING_GENERATED)
        pt_code_table_of(target, pt_tasks_find_process(target->tasks, event->pid));
    return effect != PT_MAPPING_FORGOTTEN;
}

/* A child may run what its parent generated, and nothing of that outlives an exec. */
static void apply_task_event(const struct pt_target *target, const struct pt_event *event)
{
    pt_tasks_sweep(target->tasks, event->time);
    if (event->kind == PT_EVENT_NAME || event->kind == PT_EVENT_EXEC)
        pt_wall_time_before_rename(target->wall_time, event);
    pt_tasks_apply(target->tasks, event);

    struct pt_task_process *process = pt_tasks_find_process(target->tasks, event->pid);
    const struct pt_task_process *parent =
        event->kind == PT_EVENT_FORK ? pt_tasks_find_process(target->tasks, event->fork.parent_pid)
                                     : NULL;
    if (process && event->kind == PT_EVENT_EXEC)
        g_clear_pointer(&process->code, pt_code_table_destroy);
    else if (process && parent && parent->code)
        pt_code_table_of(target, process);
    if (target->live && event->pid == event->tid && event->kind != PT_EVENT_EXIT)
        pt_note_owner(target->profile, event->pid);
    if (target->live && (event->kind == PT_EVENT_EXEC || event->kind == PT_EVENT_NAME))
        pt_tasks_read_command(target->tasks, event->pid, event->time);
}

static void deliver(void *user, uint32_t source, const struct pt_event *event)
{
    struct pt_pipeline *pipeline = user;
    const struct pt_target *target = &pipeline->stages.target;

    pipeline->time = event->time;
    if (target->live && !source)
        pt_short_threads_observe(&pipeline->short_threads, target, event);
    switch (event->kind) {
    case PT_EVENT_SAMPLE:
        pipeline->overload.interval.samples++;
        if (pt_stages_take_sample(&pipeline->stages, source, event))
            pipeline->urgent_at = event->time;
        pt_waits_apply(pipeline->waits, source, event);
        return;
    case PT_EVENT_RETURN:
        pt_returns_take(target, event);
        return;
    case PT_EVENT_STACK_PAGES:
        pt_deep_copy_update(
            &pt_thread_stack_of(pt_tasks_get(target->tasks, event->pid, event->tid))->deep_copy,
            event->stack_pages.pages, event->stack_pages.count);
        return;
    case PT_EVENT_MAPPING:
        /* All processes outside the PID namespace share pid 0, and would mix their mappings. */
        if (!event->pid)
            return;
        pipeline->urgent_at = event->time;
        if (!apply_mapping(target, event))
            return;
        break;
    case PT_EVENT_EXIT:
        pt_row_writer_flush_thread(target->rows,
                                   pt_tasks_get(target->tasks, event->pid, event->tid));
        /* fall through */
    case PT_EVENT_FORK:
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
        apply_task_event(target, event);
        pipeline->urgent_at = event->time;
        break;
    case PT_EVENT_SCHEDULING:
    case PT_EVENT_SWITCH:
    case PT_EVENT_WAKE:
    case PT_EVENT_MESSAGE:
        break;
    case PT_EVENT_CPU_TIME:
        /* No event tells of a setuid(). */
        if (target->live && event->pid == event->tid) {
            pt_note_owner(target->profile, event->pid);
            pt_tasks_read_command(target->tasks, event->pid, event->time);
        }
        pt_row_writer_apply(target->rows, source, event);
        break;
    case PT_EVENT_LOST:
        /* The other sources lose records of their own, which a lower rate would not save. */
        pipeline->overload.interval.lost += source ? 0 : event->lost;
        /* fall through */
    default:
        pt_row_writer_apply(target->rows, source, event);
    }
    pt_host_tell(pipeline->stages.host, event);
    pt_wall_time_apply(target->wall_time, event);
    pt_waits_apply(pipeline->waits, source, event);
}

static void prepare(void *user)
{
    pt_host_before_batch(((struct pt_pipeline *)user)->stages.host);
}

static void look_ahead(void *user, const struct pt_event *const *events, size_t count,
                       size_t batch_size)
{
    pt_unwind_workers_look_ahead(((struct pt_pipeline *)user)->stages.workers, events, count,
                                 batch_size);
}

/* Between batches, when only threads' stacks and times, and the agents, hold contexts. */
static void compact_profile(struct pt_pipeline *pipeline)
{
    pt_profile_lock(pipeline->stages.target.profile);
    struct pt_renumbering *renumbering = pt_profile_compact(pipeline->stages.target.profile);
    if (renumbering)
        pt_wall_time_renumber(pipeline->stages.target.wall_time, renumbering);
    pt_profile_unlock(pipeline->stages.target.profile);

    if (renumbering) {
        pt_walker_forget_contexts(pipeline->stages.walker);
        pt_row_writer_forget_intervals(pipeline->stages.target.rows);
        pt_host_renumber(pipeline->stages.host, renumbering);
    }
}

static void check_for_missed_samples(struct pt_pipeline *pipeline, uint64_t time)
{
    struct pt_profile *profile = pipeline->stages.target.profile;

    pt_overload_check(&pipeline->overload, profile, time, pt_queue_was_starved(pipeline->queue));
    pt_short_threads_check(&pipeline->short_threads, profile, time);
}

static void *run(void *user)
{
    struct pt_pipeline *pipeline = user;
    const struct pt_target *target = &pipeline->stages.target;
    struct pt_queue_consumer consumer = {prepare, look_ahead, deliver, pipeline};

    for (uint64_t horizon = 0;;) {
        bool calm = target->live && horizon > pipeline->urgent_at + CALM_AFTER;

        horizon =
            pt_queue_deliver_batch(pipeline->queue, &consumer, calm ? horizon + CALM_BATCH : 0);
        pt_host_after_batch(pipeline->stages.host, horizon);
        pt_locations_request_names(target->locations,
                                   target->live ? PT_NAME_SOON : PT_NAME_WHEN_MANY);
        pt_field_names_request(pipeline->stages.field_names);
        if (horizon == PT_TIME_END)
            break;
        pt_row_writer_flush_metrics(target->rows);
        pt_tasks_sweep(target->tasks, horizon);
        if (target->live && horizon) {
            /* The waits of a quiet target go on after its last event. */
            pipeline->time = MAX(pipeline->time, horizon);
            pt_wall_time_tick(target->wall_time, horizon);
            pt_row_writer_tick(target->rows, horizon);
            pt_waits_tick(pipeline->waits, horizon);
            check_for_missed_samples(pipeline, horizon);
            if (pt_branch_tally_tick(&pipeline->stages.branches, target->profile, horizon))
                compact_profile(pipeline);
        }
    }
    if (target->live)
        check_for_missed_samples(pipeline, PT_TIME_END);
    finish_tasks_and_agents(pipeline);
    pt_locations_request_names(target->locations, PT_NAME_NOW);
    eventfd_write(pipeline->end_fd, 1);
    return NULL;
}

void pt_pipeline_start(struct pt_pipeline *pipeline, struct pt_source *const *sources, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pt_queue_add(pipeline->queue, sources[i]);
    pt_host_start_listening(pipeline->stages.host);
    /* A launched program still waits, so the agents can get ready for it. */
    if (pipeline->stages.target.live)
        prepare(pipeline);
    pipeline->thread = pt_thread_start("pt-unwind", run, pipeline);
    pipeline->running = true;
}

void pt_pipeline_stop(struct pt_pipeline *pipeline)
{
    pt_queue_stop(pipeline->queue);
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
    return pt_queue_take_error(pipeline->queue);
}

bool pt_pipeline_await_names(struct pt_pipeline *pipeline, uint64_t timeout)
{
    uint64_t start = pt_now();

    return pt_locations_await_names(pipeline->stages.target.locations, timeout) &&
           pt_field_names_await(pipeline->stages.field_names,
                                timeout - MIN(pt_now() - start, timeout));
}
