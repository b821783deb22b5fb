#include "src/pipeline/pipeline.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/pipeline/accounts.h"
#include "src/pipeline/queue.h"
#include "src/pipeline/walker.h"

struct pt_pipeline {
    struct pt_source *source; /* until the queue has it */
    bool live;
    struct pt_queue *queue;
    struct pt_module_set *modules;
    struct pt_naming *naming;
    struct pt_tasks *tasks;
    struct pt_walker *walker;
    struct pt_accounts *accounts;
    pthread_t thread;
    bool running;
    int end_fd;
};

static void thread_gone(void *user, struct pt_task *task)
{
    struct pt_pipeline *pipeline = user;

    pt_accounts_settle_thread(pipeline->accounts, task);
}

static void process_gone(void *user, struct pt_task_process *process)
{
}

struct pt_pipeline *pt_pipeline_create(struct pt_profile *profile, struct pt_source *source,
                                       uint32_t rank)
{
    struct pt_pipeline *pipeline = g_new0(struct pt_pipeline, 1);

    pipeline->source = source;
    pipeline->live = source->live;
    pipeline->queue = pt_queue_create();
    pipeline->modules = pt_module_set_create(source->live);
    pipeline->naming = pt_naming_create(profile);
    pipeline->tasks = pt_tasks_create(
        profile, rank, (struct pt_task_listener){thread_gone, process_gone, pipeline});
    pipeline->walker = pt_walker_create(profile, pipeline->modules, pipeline->naming);
    pipeline->accounts = pt_accounts_create(profile, pipeline->tasks);
    pipeline->end_fd = eventfd(0, EFD_CLOEXEC);
    return pipeline;
}

void pt_pipeline_destroy(struct pt_pipeline *pipeline)
{
    if (!pipeline)
        return;
    pt_pipeline_stop(pipeline);
    pt_error_destroy(pt_pipeline_finish(pipeline));
    if (pipeline->source)
        pipeline->source->destroy(pipeline->source);
    pt_queue_destroy(pipeline->queue);
    if (pipeline->tasks)
        pt_tasks_destroy(pipeline->tasks);
    pt_accounts_destroy(pipeline->accounts);
    pt_walker_destroy(pipeline->walker);
    pt_naming_destroy(pipeline->naming);
    pt_module_set_destroy(pipeline->modules);
    close(pipeline->end_fd);
    g_free(pipeline);
}

void pt_pipeline_derive(struct pt_pipeline *pipeline, const char *name, const char *formula)
{
    pt_accounts_derive(pipeline->accounts, name, formula);
}

static void take_sample(struct pt_pipeline *pipeline, uint32_t source, const struct pt_event *event)
{
    const struct pt_sample_event *sample = &event->sample;
    struct pt_task *task = pt_tasks_get(pipeline->tasks, event->pid, event->tid);
    uint32_t context = pt_walker_context(pipeline->walker, task, sample);
    uint32_t datum = PT_DATUM_NONE;

    if (sample->data_address)
        datum = pt_naming_datum(pipeline->naming, &task->process->space, sample->data_address);
    pt_accounts_settle_metrics(pipeline->accounts);
    pt_accounts_add_sample(pipeline->accounts, source, event, task, context, datum);
}

static void take_mapping(struct pt_pipeline *pipeline, const struct pt_event *event)
{
    struct pt_module *module = pt_module_set_open(pipeline->modules, event);
    struct pt_mapping mapping = {.start = event->mapping.start,
                                 .end = event->mapping.start + event->mapping.length,
                                 .bias = pt_module_bias(module, &event->mapping),
                                 .module = module,
                                 .executable = event->mapping.executable};

    if (event->pid != PT_KERNEL_PID)
        pt_space_map(&pt_tasks_get(pipeline->tasks, event->pid, 0)->process->space, &mapping);
}

static void deliver(void *user, uint32_t source, const struct pt_event *event)
{
    struct pt_pipeline *pipeline = user;

    switch (event->kind) {
    case PT_EVENT_SAMPLE:
        take_sample(pipeline, source, event);
        break;
    case PT_EVENT_MAPPING:
        take_mapping(pipeline, event);
        break;
    case PT_EVENT_EXIT:
        pt_accounts_settle_thread(pipeline->accounts,
                                  pt_tasks_get(pipeline->tasks, event->pid, event->tid));
        /* fall through */
    case PT_EVENT_FORK:
    case PT_EVENT_EXEC:
    case PT_EVENT_NAME:
        pt_tasks_apply(pipeline->tasks, event);
        pt_tasks_sweep(pipeline->tasks, event->time);
        break;
    case PT_EVENT_SWITCH:
        break;
    default:
        pt_accounts_apply(pipeline->accounts, source, event);
    }
}

static void prepare(void *user, uint64_t horizon)
{
}

static void *run(void *user)
{
    struct pt_pipeline *pipeline = user;
    struct pt_queue_consumer consumer = {prepare, deliver, pipeline};

    for (uint64_t horizon; (horizon = pt_queue_pump(pipeline->queue, &consumer)) != PT_TIME_END;) {
        pt_accounts_settle_metrics(pipeline->accounts);
        pt_tasks_sweep(pipeline->tasks, horizon);
        if (pipeline->live && horizon)
            pt_accounts_tick(pipeline->accounts, horizon);
    }
    pt_tasks_destroy(g_steal_pointer(&pipeline->tasks));
    pt_accounts_close(pipeline->accounts);
    eventfd_write(pipeline->end_fd, 1);
    return NULL;
}

void pt_pipeline_start(struct pt_pipeline *pipeline)
{
    pt_queue_add(pipeline->queue, g_steal_pointer(&pipeline->source));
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
    return pt_naming_wait(pipeline->naming, timeout);
}
