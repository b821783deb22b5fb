#include "src/pipeline/crew.h"

#include <sched.h>
#include <stdatomic.h>

#include "src/base/int_map.h"
#include "src/base/thread.h"
#include "src/unwind/unwinder.h"

#define MAX_WORKERS 16
#define CPUS_PER_WORKER 4
/* A batch of this many events is a few milliseconds' work, which is worth waking a thread for. */
#define EVENTS_PER_WORKER 1000
#define JOBS_AT_A_TIME 16

struct worker {
    struct pt_crew *crew;
    pthread_t thread;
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

struct pt_crew {
    struct pt_tasks *tasks;
    uint32_t most;  /* workers, counting the pipeline's thread, which is the first */
    bool forced;    /* to use them all, whatever the load */
    uint32_t count; /* so far */
    struct worker workers[MAX_WORKERS];

    struct job jobs[PT_QUEUE_SLICE];
    size_t job_count;
    size_t asked; /* jobs whose samples have had their turn */
    atomic_size_t taken;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t called;
    pthread_cond_t finished;
    uint32_t calls; /* for a worker, not yet answered */
    uint32_t busy;
    bool dismissed;
};

struct pt_crew *pt_crew_create(struct pt_tasks *tasks)
{
    struct pt_crew *crew = g_new0(struct pt_crew, 1);
    const char *wish = g_getenv("PROF_TOP_WORKERS");
    guint64 number = 0;
    cpu_set_t cpus;

    crew->tasks = tasks;
    crew->forced = wish && g_ascii_string_to_unsigned(wish, 10, 1, INT32_MAX, &number, NULL);
    if (!crew->forced) {
        number = sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_WORKERS
                                                           : CPU_COUNT(&cpus) / CPUS_PER_WORKER;
    }
    crew->most = MIN(number, MAX_WORKERS);
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->called, NULL);
    pthread_cond_init(&crew->finished, NULL);
    return crew;
}

void pt_crew_destroy(struct pt_crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->dismissed = true;
    pthread_cond_broadcast(&crew->called);
    pthread_mutex_unlock(&crew->lock);
    for (uint32_t i = 0; i < crew->count; i++) {
        if (i > 0)
            pthread_join(crew->workers[i].thread, NULL);
        pt_unwinder_destroy(crew->workers[i].unwinder);
        g_array_unref(crew->workers[i].addresses);
    }
    pthread_cond_destroy(&crew->called);
    pthread_cond_destroy(&crew->finished);
    pthread_mutex_destroy(&crew->lock);
    g_free(crew);
}

static void unwind(struct worker *worker, struct job *job)
{
    enum pt_step step = PT_STEP_CALLER;
    struct pt_cursor cursor;
    uint64_t found[64];

    if (!pt_cursor_init(&cursor, &job->event->sample))
        return;
    job->worker = worker;
    job->first = worker->addresses->len;
    while (step == PT_STEP_CALLER && job->unwound.count < PT_MAX_FRAMES) {
        uint32_t count = 0;

        for (; step == PT_STEP_CALLER && count < G_N_ELEMENTS(found); count++) {
            found[count] = pt_cursor_code_addr(&cursor);
            step = pt_unwinder_step(worker->unwinder, job->space, &cursor);
        }
        g_array_append_vals(worker->addresses, found, count);
        job->unwound.count += count;
    }
    job->unwound.last_step = step == PT_STEP_CALLER ? PT_STEP_STUCK : step;
}

static void take_jobs(struct worker *worker)
{
    struct pt_crew *crew = worker->crew;

    for (size_t first;
         (first = atomic_fetch_add(&crew->taken, JOBS_AT_A_TIME)) < crew->job_count;) {
        for (size_t i = first; i < MIN(first + JOBS_AT_A_TIME, crew->job_count); i++)
            unwind(worker, &crew->jobs[i]);
    }
}

static void *run_worker(void *data)
{
    struct worker *worker = data;
    struct pt_crew *crew = worker->crew;

    pthread_mutex_lock(&crew->lock);
    while (!crew->dismissed) {
        if (!crew->calls) {
            pthread_cond_wait(&crew->called, &crew->lock);
            continue;
        }
        crew->calls--;
        crew->busy++;
        pthread_mutex_unlock(&crew->lock);
        take_jobs(worker);
        pthread_mutex_lock(&crew->lock);
        if (--crew->busy == 0)
            pthread_cond_signal(&crew->finished);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void hire(struct pt_crew *crew, uint32_t wanted)
{
    for (; crew->count < wanted; crew->count++) {
        struct worker *worker = &crew->workers[crew->count];

        *worker = (struct worker){.crew = crew,
                                  .unwinder = pt_unwinder_create(),
                                  .addresses = g_array_new(false, false, sizeof(uint64_t))};
        if (crew->count > 0)
            worker->thread = pt_thread_start("pt-unwind", run_worker, worker);
    }
    for (uint32_t i = 0; i < crew->count; i++)
        g_array_set_size(crew->workers[i].addresses, 0);
}

static void work_together(struct pt_crew *crew, uint32_t workers)
{
    crew->taken = 0;
    pthread_mutex_lock(&crew->lock);
    crew->calls = workers - 1;
    pthread_cond_broadcast(&crew->called);
    pthread_mutex_unlock(&crew->lock);

    take_jobs(&crew->workers[0]);

    pthread_mutex_lock(&crew->lock);
    crew->calls = 0;
    while (crew->busy)
        pthread_cond_wait(&crew->finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

static bool changes_space(const struct pt_event *event)
{
    return event->kind == PT_EVENT_MAPPING || event->kind == PT_EVENT_EXEC ||
           (event->kind == PT_EVENT_FORK && event->pid == event->tid);
}

/* A sample must wait for its turn if an event before it changes its process or its deep stack. */
static void list_jobs(struct pt_crew *crew, const struct pt_event *const *events, size_t count)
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

void pt_crew_look_ahead(struct pt_crew *crew, const struct pt_event *const *events, size_t count,
                        size_t backlog)
{
    uint32_t workers = crew->forced ? crew->most : MIN(crew->most, backlog / EVENTS_PER_WORKER);

    crew->job_count = crew->asked = 0;
    if (workers < 2)
        return;
    list_jobs(crew, events, count);
    hire(crew, workers);
    work_together(crew, workers);
}

const struct pt_unwound *pt_crew_result(struct pt_crew *crew, const struct pt_event *event,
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
