#include "src/stack/unwind_workers.h"

#include "src/base/int_map.h"
#include "src/base/worker_pool.h"
#include "src/unwind/unwinder.h"

/* A batch of this many events is a few milliseconds' work, which is worth waking a thread for. */
#define EVENTS_PER_WORKER 1000

struct worker {
    struct pt_unwinder *unwinder;
    GArray *addresses; /* of all its jobs */
};

struct job {
    const struct pt_event *event;
    const struct pt_space *space;
    uint32_t layout;
    const struct worker *worker; /* NULL if the sample has no registers */
    size_t first;
    struct pt_unwound unwound;
};

struct pt_unwind_workers {
    struct pt_tasks *tasks;
    struct pt_worker_pool *team;
    uint32_t equipped; /* workers so far, of which the pipeline's thread is the first */
    struct worker workers[PT_MAX_WORKERS];

    struct job jobs[PT_QUEUE_SLICE];
    size_t job_count;
    size_t asked; /* jobs whose samples have had their turn */
};

struct pt_unwind_workers *pt_unwind_workers_create(struct pt_tasks *tasks)
{
    struct pt_unwind_workers *crew = g_new0(struct pt_unwind_workers, 1);

    crew->tasks = tasks;
    crew->team = pt_worker_pool_create("pt-unwind");
    return crew;
}

void pt_unwind_workers_destroy(struct pt_unwind_workers *crew)
{
    pt_worker_pool_destroy(crew->team);
    for (uint32_t i = 0; i < crew->equipped; i++) {
        pt_unwinder_destroy(crew->workers[i].unwinder);
        g_array_unref(crew->workers[i].addresses);
    }
    g_free(crew);
}

static void unwind(void *user, uint32_t member, size_t index)
{
    struct pt_unwind_workers *crew = user;
    struct worker *worker = &crew->workers[member];
    struct job *job = &crew->jobs[index];
    struct pt_cursor cursor;

    if (!pt_cursor_init(&cursor, &job->event->sample))
        return;
    job->worker = worker;
    job->first = worker->addresses->len;
    job->unwound.last_step =
        pt_unwinder_walk(worker->unwinder, job->space, &cursor, PT_MAX_FRAMES, worker->addresses);
    job->unwound.count = worker->addresses->len - job->first;
}

static void equip(struct pt_unwind_workers *crew, uint32_t workers)
{
    for (; crew->equipped < workers; crew->equipped++) {
        crew->workers[crew->equipped] =
            (struct worker){pt_unwinder_create(), g_array_new(false, false, sizeof(uint64_t))};
    }
    for (uint32_t i = 0; i < workers; i++)
        g_array_set_size(crew->workers[i].addresses, 0);
}

static bool changes_space(const struct pt_event *event)
{
    return event->kind == PT_EVENT_MAPPING || event->kind == PT_EVENT_EXEC ||
           (event->kind == PT_EVENT_FORK && event->pid == event->tid);
}

/* A sample must wait for its turn if an event before it changes its process or its deep stack. */
static void list_jobs(struct pt_unwind_workers *crew, const struct pt_event *const *events,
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

        const struct pt_task_process *process = pt_tasks_find_process(crew->tasks, event->pid);
        if (process)
            crew->jobs[crew->job_count++] =
                (struct job){event, &process->space, .layout = process->space.layout};
    }
    pt_int_map_clear(&changed);
}

void pt_unwind_workers_look_ahead(struct pt_unwind_workers *crew,
                                  const struct pt_event *const *events, size_t count,
                                  size_t backlog)
{
    uint32_t workers = pt_worker_pool_size_for(crew->team, backlog / EVENTS_PER_WORKER);

    crew->job_count = crew->asked = 0;
    if (workers < 2)
        return;
    list_jobs(crew, events, count);
    equip(crew, workers);
    pt_worker_pool_run(crew->team, workers, unwind, crew, crew->job_count);
}

const struct pt_unwound *pt_unwind_workers_result(struct pt_unwind_workers *crew,
                                                  const struct pt_event *event,
                                                  const struct pt_space *space)
{
    if (crew->asked == crew->job_count || crew->jobs[crew->asked].event != event)
        return NULL;

    struct job *job = &crew->jobs[crew->asked++];
    if (!job->worker || job->space != space || job->layout != space->layout)
        return NULL;
    job->unwound.addresses = &g_array_index(job->worker->addresses, uint64_t, job->first);
    return &job->unwound;
}
