#include "src/stack/unwind_workers.h"

#include "src/base/int_map.h"
#include "src/base/worker_pool.h"
#include "src/jitcode/table.h"
#include "src/stack/frames.h"
#include "src/unwind/unwinder.h"

/* A batch of this many events is a few milliseconds' work, which is worth waking a thread for. */
#define EVENTS_PER_WORKER 1000
#define HOOKED_COST 8 /* of a walk with hooks, in events */

struct unwind_worker {
    struct pt_walker *walker;
    GArray *addresses; /* these two of all its jobs */
    GArray *frames;
};

struct unwind_job {
    const struct pt_event *event;
    const struct pt_space *space;
    uint32_t layout;
    struct pt_task *hooked;  /* its thread, if it is walked with hooks */
    struct unwind_job *next; /* of its series */

    const struct unwind_worker *worker; /* NULL unless it has a result */
    size_t first;
    struct pt_unwound unwound;
};

/* Jobs with hooks that one worker does, in their order. */
struct job_series {
    struct unwind_job *first, *last;
};

struct pt_unwind_workers {
    const struct pt_target *target;
    struct pt_shared_hooks hooks;
    struct pt_worker_pool *pool;
    uint32_t ready; /* workers so far, of which the pipeline's thread is the first */
    struct unwind_worker each[PT_MAX_WORKERS];

    struct unwind_job jobs[PT_MAX_LOOK_AHEAD];
    size_t job_count;
    size_t hooked_count;
    size_t asked; /* jobs whose samples have had their turn */
    struct job_series series[PT_MAX_LOOK_AHEAD];
    size_t series_count;
};

struct pt_unwind_workers *pt_unwind_workers_create(const struct pt_target *target,
                                                   struct pt_shared_hooks hooks)
{
    struct pt_unwind_workers *workers = g_new0(struct pt_unwind_workers, 1);

    workers->target = target;
    workers->hooks = hooks;
    workers->pool = pt_worker_pool_create("pt-unwind");
    return workers;
}

void pt_unwind_workers_destroy(struct pt_unwind_workers *workers)
{
    pt_worker_pool_destroy(workers->pool);
    for (uint32_t i = 0; i < workers->ready; i++) {
        pt_walker_destroy(workers->each[i].walker);
        g_array_unref(workers->each[i].addresses);
        g_array_unref(workers->each[i].frames);
    }
    g_free(workers);
}

/* --- On each worker --- */

static void unwind_alone(void *user, uint32_t worker_index, size_t index)
{
    struct pt_unwind_workers *workers = user;
    struct unwind_worker *worker = &workers->each[worker_index];
    struct unwind_job *job = &workers->jobs[index];
    struct pt_cursor cursor;

    if (job->hooked || !pt_cursor_init(&cursor, &job->event->sample))
        return;
    job->worker = worker;
    job->first = worker->addresses->len;
    job->unwound.last_step = pt_unwinder_walk(worker->walker->unwinder, job->space, &cursor,
                                              PT_MAX_FRAMES, worker->addresses);
    job->unwound.count = worker->addresses->len - job->first;
}

static void unwind_series(void *user, uint32_t worker_index, size_t index)
{
    struct pt_unwind_workers *workers = user;
    struct unwind_worker *worker = &workers->each[worker_index];

    for (struct unwind_job *job = workers->series[index].first; job; job = job->next) {
        const struct pt_sample_event *sample = &job->event->sample;
        struct pt_walk walk = {worker->walker, job->hooked, job->event->time, sample,
                               .hooks =
                                   workers->hooks.begin(workers->hooks.user, worker_index, sample)};

        if (!pt_walk_unwind_ahead(&walk, &job->unwound))
            continue;
        job->worker = worker;
        job->first = worker->frames->len;
        g_array_append_vals(worker->frames, job->unwound.frames, job->unwound.count);
    }
}

/* --- Choosing the jobs --- */

/* What the events so far have done. */
struct listing {
    struct pt_int_map changed_processes; /* these two are sets */
    struct pt_int_map changed_threads;
    struct pt_int_map messages; /* the set of their threads and times */
    struct pt_int_map series;   /* a process or a thread to its series, plus 1 */
};

static uint64_t moment_of(const struct pt_event *event)
{
    return pt_int_pair(event->tid, (uint32_t)event->time);
}

static void note_change(struct listing *listing, const struct pt_event *event)
{
    if (event->kind == PT_EVENT_MAPPING || event->kind == PT_EVENT_EXEC ||
        (event->kind == PT_EVENT_FORK && event->pid == event->tid))
        pt_int_map_intern(&listing->changed_processes, event->pid, true);
    if (event->kind == PT_EVENT_FORK || event->kind == PT_EVENT_EXIT)
        pt_int_map_intern(&listing->changed_threads, event->tid, true);
    if (event->kind == PT_EVENT_MESSAGE)
        pt_int_map_intern(&listing->messages, moment_of(event), true);
}

/* The key of the series in which hooks may walk @event, or 0. */
static uint64_t hooked_series(const struct pt_unwind_workers *workers,
                              const struct listing *listing, const struct pt_event *event,
                              const struct pt_task *task)
{
    const struct pt_sample_event *sample = &event->sample;
    enum pt_agent_sharing sharing = workers->hooks.sharing(workers->hooks.user, task);
    const struct pt_code_table *code = task->process->code;

    if (!sharing || !task->stack || task->after_exec || !sample->registers ||
        sample->registers->is_32_bit || sample->mark.serial ||
        pt_int_map_get(&listing->changed_threads, event->tid) ||
        pt_int_map_get(&listing->messages, moment_of(event)) ||
        (code && !pt_code_table_is_settled(code, event->time)))
        return 0;

    bool by_thread = sharing == PT_AGENT_ONE_PER_THREAD && (!code || pt_code_table_is_empty(code));
    return pt_int_pair(event->pid, by_thread ? event->tid : 0);
}

static void add_job(struct pt_unwind_workers *workers, struct listing *listing,
                    const struct pt_event *event, struct pt_task_process *process)
{
    struct pt_task *task = pt_tasks_find_in(workers->target->tasks, process, event->tid);
    uint64_t key = task ? hooked_series(workers, listing, event, task) : 0;
    struct unwind_job *job = &workers->jobs[workers->job_count++];

    *job = (struct unwind_job){event, &process->space, .layout = process->space.layout};
    if (!key)
        return;

    size_t number = pt_int_map_intern(&listing->series, key, workers->series_count + 1);
    struct job_series *series = &workers->series[number - 1];
    if (number > workers->series_count)
        series->first = job;
    else
        series->last->next = job;
    series->last = job;
    job->hooked = task;
    workers->series_count = MAX(workers->series_count, number);
    workers->hooked_count++;
}

/* A sample must wait for its turn if an event before it changes its process or its deep stack. */
static void list_jobs(struct pt_unwind_workers *workers, const struct pt_event *const *events,
                      size_t count)
{
    struct listing listing = {0};

    for (size_t i = 0; i < count; i++) {
        const struct pt_event *event = events[i];

        note_change(&listing, event);
        if (event->kind != PT_EVENT_SAMPLE || !event->sample.stack_size || event->sample.deep.top ||
            pt_int_map_get(&listing.changed_processes, event->pid))
            continue;

        struct pt_task_process *process = pt_tasks_find_process(workers->target->tasks, event->pid);
        if (process)
            add_job(workers, &listing, event, process);
    }
    pt_int_map_clear(&listing.changed_processes);
    pt_int_map_clear(&listing.changed_threads);
    pt_int_map_clear(&listing.messages);
    pt_int_map_clear(&listing.series);
}

static void prepare_workers(struct pt_unwind_workers *workers, uint32_t wanted)
{
    for (; workers->ready < wanted; workers->ready++) {
        workers->each[workers->ready] = (struct unwind_worker){
            pt_walker_create(workers->target), g_array_new(false, false, sizeof(uint64_t)),
            g_array_new(false, false, sizeof(struct pt_walk_frame))};
    }
    for (uint32_t i = 0; i < wanted; i++) {
        g_array_set_size(workers->each[i].addresses, 0);
        g_array_set_size(workers->each[i].frames, 0);
    }
}

void pt_unwind_workers_look_ahead(struct pt_unwind_workers *workers,
                                  const struct pt_event *const *events, size_t count,
                                  size_t backlog)
{
    workers->job_count = workers->hooked_count = workers->series_count = workers->asked = 0;
    if (pt_worker_pool_size_for(workers->pool, backlog * HOOKED_COST / EVENTS_PER_WORKER) < 2)
        return;
    list_jobs(workers, events, count);

    size_t hooked = backlog * workers->hooked_count / count;
    uint32_t for_series = pt_worker_pool_size_for(
        workers->pool, MIN(hooked * HOOKED_COST / EVENTS_PER_WORKER, workers->series_count));
    uint32_t for_rest =
        pt_worker_pool_size_for(workers->pool, (backlog - hooked) / EVENTS_PER_WORKER);

    prepare_workers(workers, MAX(for_series, for_rest));
    if (for_series > 1 && workers->series_count)
        pt_worker_pool_run(workers->pool, for_series, unwind_series, workers,
                           workers->series_count);
    if (for_rest > 1 && workers->hooked_count < workers->job_count)
        pt_worker_pool_run(workers->pool, for_rest, unwind_alone, workers, workers->job_count);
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
    if (job->hooked)
        job->unwound.frames = &g_array_index(job->worker->frames, struct pt_walk_frame, job->first);
    else
        job->unwound.addresses = &g_array_index(job->worker->addresses, uint64_t, job->first);
    return &job->unwound;
}
