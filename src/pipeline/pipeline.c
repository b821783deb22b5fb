#include "src/pipeline/pipeline.h"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/pipeline/crew.h"
#include "src/pipeline/host/host.h"
#include "src/pipeline/pace.h"
#include "src/pipeline/returns.h"

/* Waking up costs as much as unwinding a dozen samples, so a calm target's are taken in batches. */
#define CALM_BATCH (80 * PT_MILLISECOND)
#define CALM_AFTER PT_SECOND

struct pt_pipeline {
    struct pt_parts parts;
    struct pt_host *host;
    struct pt_crew *crew;
    struct pt_pace pace;
    uint64_t stirred_at; /* by the latest event whose like is best handled at once */
    bool launching;
    pthread_t thread;
    bool running;
    bool told_of_cut_stacks;
    int end_fd;
};

static void thread_gone(void *user, struct pt_task *task)
{
    struct pt_pipeline *pipeline = user;

    pt_host_thread_gone(pipeline->host, task);
    pt_accounts_settle_thread(pipeline->parts.accounts, task);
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
    parts->only_named = options->only_named;
    parts->profile = profile;
    parts->queue = pt_queue_create();
    parts->modules = pt_module_set_create(options->live);
    parts->naming = pt_naming_create(profile);
    parts->tasks = pt_tasks_create(profile, options->rank,
                                   (struct pt_task_listener){thread_gone, process_gone, pipeline});
    parts->walker = pt_walker_create(profile, parts->modules, parts->naming);
    parts->accounts = pt_accounts_create(profile, parts->tasks);
    pipeline->host = pt_host_create(parts);
    pipeline->crew = pt_crew_create(parts->tasks);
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
    pt_accounts_close(pipeline->parts.accounts);
}

void pt_pipeline_destroy(struct pt_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pt_pipeline_stop(pipeline);
    pt_error_destroy(pt_pipeline_finish(pipeline));
    wind_up(pipeline);
    pt_queue_destroy(pipeline->parts.queue);
    pt_accounts_destroy(pipeline->parts.accounts);
    pt_crew_destroy(pipeline->crew);
    pt_walker_destroy(pipeline->parts.walker);
    pt_naming_destroy(pipeline->parts.naming);
    pt_module_set_destroy(pipeline->parts.modules);
    close(pipeline->end_fd);
    g_free(pipeline);
}

void pt_pipeline_derive(struct pt_pipeline *pipeline, const char *name, const char *formula)
{
    struct pt_metric metric = {
        .name = name, .formula = formula, .kind = PT_METRIC_DERIVED, .unit = PT_UNIT_RATIO};

    pt_accounts_add_metric(pipeline->parts.accounts, &metric);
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
    return pt_accounts_waiting_metrics(pipeline->parts.accounts);
}

void pt_pipeline_use_overflow(struct pt_pipeline *pipeline, struct pt_overflow *overflow)
{
    pipeline->parts.overflow = overflow;
}

static void tell_of_cut_stacks(struct pt_pipeline *pipeline, const struct pt_error *absence)
{
    struct pt_profile *profile = pipeline->parts.profile;
    g_autofree char *text = g_strdup_printf(
        "some stacks are cut: they reach beyond what the kernel copies, and %s", absence->cause);
    g_autofree char *remedy =
        g_strdup_printf("%s; or launch the program with --engine signal", absence->remedy);

    pipeline->told_of_cut_stacks = true;
    pt_profile_lock(profile);
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_INFO, text, remedy});
    pt_profile_unlock(profile);
}

static uint32_t context_of(struct pt_pipeline *pipeline, struct pt_task *task,
                           const struct pt_event *event)
{
    struct pt_overflow *overflow = pipeline->parts.overflow;
    struct pt_sample_event sample = event->sample;
    bool lent = sample.deep.top && pt_mirror_lend(task->mirror, &sample);

    if (overflow && sample.deep.top && !lent)
        overflow->resend(overflow, sample.deep.epoch);

    pt_walker_prepare(pipeline->parts.walker,
                      pt_crew_result(pipeline->crew, event, &task->process->space));
    uint32_t context = pt_host_context(pipeline->host, task, event->time, &sample);
    const struct pt_walk_findings *findings = pt_walker_findings(pipeline->parts.walker);
    if (lent && overflow && overflow->review)
        overflow->review(overflow, &sample.deep, findings);
    if (findings->past_copy && overflow && overflow->absence && !pipeline->told_of_cut_stacks)
        tell_of_cut_stacks(pipeline, overflow->absence);
    /* Deep stacks wait for our review, and generated code and agents' frames go stale. */
    if (sample.deep.top || task->process->code || pt_host_has_claims(pipeline->host, task->process))
        pipeline->stirred_at = event->time;
    return context;
}

static void take_sample(struct pt_pipeline *pipeline, uint32_t source, const struct pt_event *event)
{
    const struct pt_parts *parts = &pipeline->parts;
    const struct pt_sample_event *sample = &event->sample;
    struct pt_task *task = pt_tasks_get(parts->tasks, event->pid, event->tid);
    struct pt_agent_sample shown = {
        .time = event->time,
        .ip = sample->ip,
        .in_kernel = sample->in_kernel,
        .of_first_event =
            sample->value_count &&
            pt_accounts_metric_of(parts->accounts, source, sample->values->counter) == 0,
        .run_time = sample->run_time,
        .context = context_of(pipeline, task, event),
        .weight = 1,
    };
    uint32_t datum = PT_DATUM_NONE;

    if (sample->data_address)
        datum = pt_naming_datum(parts->naming, &task->process->space, sample->data_address);
    pt_accounts_settle_metrics(parts->accounts);
    pt_host_weigh(pipeline->host, task, &shown);
    pt_accounts_add_sample(parts->accounts, source, event, task, shown.context, datum,
                           shown.weight);
}

static void take_mapping(const struct pt_parts *parts, const struct pt_event *event)
{
    struct pt_module *module = pt_module_set_open(parts->modules, event);
    struct pt_mapping mapping = {.start = event->mapping.start,
                                 .end = event->mapping.start + event->mapping.length,
                                 .bias = pt_module_bias(module, &event->mapping),
                                 .module = module,
                                 .executable = event->mapping.executable};

    if (event->pid == PT_KERNEL_PID)
        return;

    struct pt_task_process *process = pt_tasks_get(parts->tasks, event->pid, 0)->process;
    pt_space_map(&process->space, &mapping);
    if (pt_mapping_is_generated(&mapping) && strcmp(module->name, "[vsyscall]") != 0)
        pt_parts_code_table(parts, process);
}

/* A child may run what its parent generated, and nothing of that outlives an exec. */
static void follow_generated_code(const struct pt_parts *parts, const struct pt_event *event)
{
    struct pt_task_process *process = pt_tasks_find_process(parts->tasks, event->pid);
    const struct pt_task_process *parent =
        event->kind == PT_EVENT_FORK ? pt_tasks_find_process(parts->tasks, event->fork.parent_pid)
                                     : NULL;

    if (process && event->kind == PT_EVENT_EXEC)
        g_clear_pointer(&process->code, pt_code_table_destroy);
    else if (process && parent && parent->code)
        pt_parts_code_table(parts, process);
}

/* The fact "user" is a uid, or "several". Root counts only while nobody else does. It tells
 * annotation which files the target could read. */
static void note_user(const struct pt_parts *parts, uint32_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u", pid);
    struct stat status;

    if (stat(folder, &status) != 0)
        return;

    g_autofree char *user = g_strdup_printf("%u", status.st_uid);
    pt_profile_lock(parts->profile);
    const char *known = pt_profile_find_fact(parts->profile, "user");
    if (!*known || g_str_equal(known, "0"))
        pt_profile_put_fact(parts->profile, "user", user);
    else if (status.st_uid != 0 && !g_str_equal(known, user))
        pt_profile_put_fact(parts->profile, "user", "several");
    pt_profile_unlock(parts->profile);
}

static void deliver(void *user, uint32_t source, const struct pt_event *event)
{
    struct pt_pipeline *pipeline = user;
    const struct pt_parts *parts = &pipeline->parts;

    switch (event->kind) {
    case PT_EVENT_SAMPLE:
        pipeline->pace.samples++;
        pipeline->parts.sample = &event->sample;
        take_sample(pipeline, source, event);
        pipeline->parts.sample = NULL;
        return;
    case PT_EVENT_RETURN:
        pt_returns_take(parts, event);
        return;
    case PT_EVENT_STACK_PAGES:
        pt_mirror_update(&pt_tasks_get(parts->tasks, event->pid, event->tid)->mirror,
                         event->stack_pages.pages, event->stack_pages.count);
        return;
    case PT_EVENT_MAPPING:
        take_mapping(parts, event);
        pipeline->stirred_at = event->time;
        break;
    case PT_EVENT_EXIT:
        pt_accounts_settle_thread(parts->accounts,
                                  pt_tasks_get(parts->tasks, event->pid, event->tid));
        /* fall through */
    case PT_EVENT_FORK:
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
        pt_tasks_sweep(parts->tasks, event->time);
        pt_tasks_apply(parts->tasks, event);
        follow_generated_code(parts, event);
        if (parts->live && event->pid == event->tid && event->kind != PT_EVENT_EXIT)
            note_user(parts, event->pid);
        pipeline->stirred_at = event->time;
        break;
    case PT_EVENT_SWITCH:
    case PT_EVENT_MESSAGE:
        break;
    case PT_EVENT_LOST:
        pipeline->pace.lost += event->lost;
        /* fall through */
    default:
        pt_accounts_apply(parts->accounts, source, event);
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
    pt_crew_look_ahead(((struct pt_pipeline *)user)->crew, events, count, batch_size);
}

/* Between batches, when only the tasks and the agents hold contexts. */
static void keep_within_bounds(struct pt_pipeline *pipeline)
{
    pt_profile_lock(pipeline->parts.profile);
    struct pt_renumbering *renumbering = pt_profile_shed(pipeline->parts.profile);
    pt_profile_unlock(pipeline->parts.profile);

    if (renumbering) {
        pt_tasks_forget_paths(pipeline->parts.tasks);
        pt_host_renumber(pipeline->host, renumbering);
    }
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
        pt_naming_ask(parts->naming, parts->live);
        if (horizon == PT_TIME_END)
            break;
        pt_accounts_settle_metrics(parts->accounts);
        pt_tasks_sweep(parts->tasks, horizon);
        if (parts->live && horizon) {
            pt_accounts_tick(parts->accounts, horizon);
            pt_pace_judge(&pipeline->pace, parts->profile, horizon);
            keep_within_bounds(pipeline);
        }
    }
    wind_up(pipeline);
    pt_naming_ask(parts->naming, true);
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
    return pt_naming_wait(pipeline->parts.naming, timeout);
}
