#include "src/stack/unwind_workers.h"

#include "src/base/int_map.h"
#include "src/base/worker_pool.h"
#include "src/unwind/unwinder.h"

/* A batch of this many events is a few milliseconds' work, which is worth waking a thread for. */
#define EVENTS_PER_WORKER 1000

struct unwind_worker {
    struct pt_unwinder *unwinder;
    GArray *addresses; /* of all its jobs */
};

struct unwind_job {
    const struct pt_event *event;
    const struct pt_space *space;
    uint32_t layout;
    const struct unwind_worker *worker; /* NULL if the sample has no registers */
    size_t first;
    struct pt_unwound unwound;
};

struct pt_unwind_workers {
    struct pt_tasks *tasks;
    struct pt_worker_pool *pool;
    uint32_t ready; /* workers so far, of which the pipeline's thread is the first */
    struct unwind_worker each[PT_MAX_WORKERS];

    struct unwind_job jobs[PT_MAX_LOOK_AHEAD];
    size_t job_count;
    size_t asked; /* jobs whose samples have had their turn */
};

struct pt_unwind_workers *pt_unwind_workers_create(struct pt_tasks *tasks)
{
    struct pt_unwind_workers *workers = g_new0(struct pt_unwind_workers, 1);

    workers->tasks = tasks;
    workers->pool = pt_worker_pool_create("pt-unwind");
    return workers;
}

void pt_unwind_workers_destroy(struct pt_unwind_workers *workers)
{
    pt_worker_pool_destroy(workers->pool);
    for (uint32_t i = 0; i < workers->ready; i++) {
        pt_unwinder_destroy(workers->each[i].unwinder);
        g_array_unref(workers->each[i].addresses);
    }
    g_free(workers);
}

static void unwind(void *user, uint32_t worker_index, size_t index)
{
    struct pt_unwind_workers *workers = user;
    struct unwind_worker *worker = &workers->each[worker_index];
    struct unwind_job *job = &workers->jobs[index];
    struct pt_cursor cursor;

    if (!pt_cursor_init(&cursor, &job->event->sample))
        return;
    job->worker = worker;
    job->first = worker->addresses->len;
    job->unwound.last_step =
        pt_unwinder_walk(worker->unwinder, job->space, &cursor, PT_MAX_FRAMES, worker->addresses);
    job->unwound.count = worker->addresses->len - job->first;
}

static void prepare_workers(struct pt_unwind_workers *workers, uint32_t wanted)
{
    for (; workers->ready < wanted; workers->ready++) {
        workers->each[workers->ready] = (struct unwind_worker){
            pt_unwinder_create(), g_array_new(false, false, sizeof(uint64_t))};
    }
    for (uint32_t i = 0; i < wanted; i++)
        g_array_set_size(workers->each[i].addresses, 0);
}

static bool changes_space(const struct pt_event *event)
{
    return event->kind == PT_EVENT_MAPPING || event->kind == PT_EVENT_EXEC ||
           (event->kind == PT_EVENT_FORK && event->pid == event->tid);
}

/* A sample must wait for its turn if an event before it changes its process or its deep stack. */
static void list_jobs(struct pt_unwind_workers *workers, const struct pt_event *const *events,
                      size_t count)
{
    struct pt_int_map changed = {0};

    for (size_t i = 0; i < count; i++) {
        const struct pt_event *event = events[i];

        if (changes_space(event))
            pt_int_map_intern(&changed, event->pid, true);
        if (event->kind != PT_EVENT_SAMPLE || !event->sample.stack_size || event->sample.deep.top ||
            pt_int_map_get(&changed, event->pid))
            continue;

        const struct pt_task_process *process = pt_tasks_find_process(workers->tasks, event->pid);
        if (process)
            workers->jobs[workers->job_count++] =
                (struct unwind_job){event, &process->space, .layout = process->space.layout};
    }
    pt_int_map_clear(&changed);
}

void pt_unwind_workers_look_ahead(struct pt_unwind_workers *workers,
                                  const struct pt_event *const *events, size_t count,
                                  size_t backlog)
{
    uint32_t wanted = pt_worker_pool_size_for(workers->pool, backlog / EVENTS_PER_WORKER);

    workers->job_count = workers->asked = 0;
    if (wanted < 2)
        return;
    list_jobs(workers, events, count);
    prepare_workers(workers, wanted);
    pt_worker_pool_run(workers->pool, wanted, unwind, workers, workers->job_count);
}

const struct pt_unwound *pt_unwind_workers_result(struct pt_unwind_workers *workers,
                                                  const struct pt_event *event,
                                                  const struct pt_space *space)
{
    if (workers->asked == workers->job_count || workers->jobs[workers->asked].event != event)
        return NULL;

    struct unwind_job *job = &workers->jobs[workers->asked++];
    if (!job->worker || job->space != space || job->layout != space->layout)
        return NULL;
    job->unwound.addresses = &g_array_index(job->worker->addresses, uint64_t, job->first);
    return &job->unwound;
}
