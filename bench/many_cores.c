/*
 * How many busy cores one prof-top keeps up with, by replay.
 *
 *   many_cores PERF_DATA
 *
 * The file's samples are replayed again and again, as those of 256 threads. The jobs that workers
 * would share are done by their owner and timed apart, so any machine can tell how long each
 * thread's own part takes. It cannot tell what real workers lose to memory and to waking up.
 */
#include <stdio.h>
#include <stdlib.h>

#include "counters/perf_data/perf_data.h"
#include "src/base/clock.h"
#include "src/base/worker_pool.h"
#include "src/pipeline/pipeline.h"

#define CORES 256
#define WORKERS 8
#define RATE 997
#define SAMPLES_PER_READ (12 * CORES) /* as many as the rings of such a machine are let hold */
#define WARMING_READS 20
#define TIMED_READS 80
#define FIRST_TID 10000000

/* One of the two threads that every sample passes through. */
struct stage {
    uint64_t shared; /* CPU time in jobs */
    uint64_t calls;
    uint64_t first_clock, first_shared, last_clock, last_shared;
};

static struct stage reader, pipeline;
static _Thread_local bool is_reader;
static GPtrArray *side_band, *samples;

void run_alone(struct pt_worker_pool *pool, uint32_t size, pt_worker_job *job, void *user,
               size_t count) __asm__("__wrap_pt_worker_pool_run");

static void note_progress(struct stage *stage, bool is_warm)
{
    stage->last_clock = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    stage->last_shared = stage->shared;
    if (is_warm)
        return;
    stage->first_clock = stage->last_clock;
    stage->first_shared = stage->shared;
    stage->calls = 0;
}

void run_alone(struct pt_worker_pool *pool, uint32_t size, pt_worker_job *job, void *user,
               size_t count)
{
    static _Thread_local uint64_t jobs;
    struct stage *stage = is_reader ? &reader : &pipeline;
    static _Thread_local size_t previous_count;

    stage->calls += previous_count;
    note_progress(stage, jobs > (uint64_t)WARMING_READS * SAMPLES_PER_READ);
    for (size_t i = 0; i < count; i++)
        job(user, 0, i);
    stage->shared += pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - stage->last_clock;
    jobs += previous_count = count;
}

static void keep(struct pt_sink *sink, const struct pt_event *event)
{
    struct pt_event *copy = pt_event_copy(event, g_malloc(pt_event_size(event)));

    if (event->kind == PT_EVENT_SAMPLE && event->sample.stack_size)
        g_ptr_array_add(samples, copy);
    else if (event->kind != PT_EVENT_SAMPLE && event->kind != PT_EVENT_EXIT)
        g_ptr_array_add(side_band, copy);
    else
        g_free(copy);
}

static void read_file(const char *path)
{
    struct pt_source *file;
    struct pt_error *error = pt_perf_data_open(path, &file);

    side_band = g_ptr_array_new();
    samples = g_ptr_array_new();
    for (uint64_t horizon = 0; !error && horizon != PT_TIME_END;)
        error = file->read(file, &(struct pt_sink){.emit = keep}, &horizon);
    if (error || !samples->len)
        g_error("%s: %s", path, error ? error->cause : "no samples with stacks");
    file->destroy(file);
}

static struct pt_error *replay(struct pt_source *source, struct pt_sink *sink, uint64_t *horizon)
{
    static uint64_t time, emitted;

    is_reader = true;
    for (guint i = 0; !emitted && i < side_band->len; i++) {
        sink->emit(sink, side_band->pdata[i]);
        time = MAX(time, ((const struct pt_event *)side_band->pdata[i])->time);
    }
    /* Ring after ring, so the times must be sorted as they are in a live run. */
    for (uint32_t i = 0; i < SAMPLES_PER_READ; i++, emitted++) {
        struct pt_event event = *(const struct pt_event *)samples->pdata[emitted % samples->len];
        uint32_t core = i / (SAMPLES_PER_READ / CORES), turn = i % (SAMPLES_PER_READ / CORES);

        event.tid = FIRST_TID + core;
        event.time = time + 1 + turn * PT_SECOND / RATE + core * 7919 % 1000 * PT_MICROSECOND;
        event.sample.stack_is_lent = true;
        sink->emit(sink, &event);
    }
    sink->settle(sink);
    time += SAMPLES_PER_READ / CORES * PT_SECOND / RATE;
    *horizon =
        emitted < (uint64_t)(WARMING_READS + TIMED_READS) * SAMPLES_PER_READ ? time : PT_TIME_END;
    return NULL;
}

static void keep_source(struct pt_source *source)
{
}

static void print_stage(const char *name, const struct stage *stage)
{
    double shared = (double)(stage->last_shared - stage->first_shared) / (double)stage->calls;
    double own = (double)(stage->last_clock - stage->first_clock) / (double)stage->calls - shared;

    printf("%-9s %8.2f %8.2f %12.0f %12.0f\n", name, own / 1e3, shared / 1e3,
           PT_SECOND / (own + shared) / RATE, PT_SECOND / (own + shared / WORKERS) / RATE);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: many_cores PERF_DATA\n", stderr);
        return 2;
    }
    setenv("PROF_TOP_WORKERS", G_STRINGIFY(WORKERS), true);
    read_file(argv[1]);

    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_pipeline *whole =
        pt_pipeline_create(profile, &(struct pt_pipeline_options){.rank = PT_NONE});
    struct pt_source *source = &(struct pt_source){.read = replay, .destroy = keep_source};

    pt_pipeline_start(whole, &source, 1);
    pt_error_destroy(pt_pipeline_finish(whole));
    pt_pipeline_destroy(whole);
    puts("          microseconds a sample     busy cores kept up with");
    puts("thread         own   shared    1 worker    " G_STRINGIFY(WORKERS) " workers");
    print_stage("reader", &reader);
    print_stage("pipeline", &pipeline);
    return 0;
}
