#include "src/base/worker_pool.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "src/base/thread.h"

#define CPUS_PER_WORKER 4
#define MOST_JOBS_AT_A_TIME 16
#define LEAST_TURNS 8 /* of each worker, so that they end at about the same time */

struct pool_worker {
    struct pt_worker_pool *pool;
    pthread_t thread;
    pthread_cond_t wake;
    bool called; /* under the pool's lock */
};

struct pt_worker_pool {
    const char *name;
    uint32_t most;
    bool forced;
    uint32_t started;
    struct pool_worker workers[PT_MAX_WORKERS];

    pt_worker_job *job;
    void *user;
    size_t count;
    size_t at_a_time;
    atomic_size_t taken;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t finished;
    uint32_t busy;
    bool stopping;
};

struct pt_worker_pool *pt_worker_pool_create(const char *name)
{
    struct pt_worker_pool *pool = g_new0(struct pt_worker_pool, 1);
    uint32_t number = pt_setting(PT_SETTING_WORKERS);
    cpu_set_t cpus;

    pool->name = name;
    pool->started = 1;
    pool->forced = number > 0;
    if (!pool->forced) {
        number = sched_getaffinity(0, sizeof(cpus), &cpus) ? PT_MAX_WORKERS
                                                           : CPU_COUNT(&cpus) / CPUS_PER_WORKER;
    }
    pool->most = CLAMP(number, 1, PT_MAX_WORKERS);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->finished, NULL);
    return pool;
}

void pt_worker_pool_destroy(struct pt_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    for (struct pool_worker *worker = pool->workers + 1; worker < pool->workers + pool->started;
         worker++) {
        pthread_cond_signal(&worker->wake);
        pthread_join(worker->thread, NULL);
        pthread_cond_destroy(&worker->wake);
    }
    pthread_cond_destroy(&pool->finished);
    pthread_mutex_destroy(&pool->lock);
    g_free(pool);
}

uint32_t pt_worker_pool_size_for(const struct pt_worker_pool *pool, size_t useful)
{
    return pool->forced ? pool->most : CLAMP(useful, 1, pool->most);
}

static void take_jobs(struct pt_worker_pool *pool, uint32_t worker)
{
    for (size_t first; (first = atomic_fetch_add(&pool->taken, pool->at_a_time)) < pool->count;) {
        for (size_t i = first; i < MIN(first + pool->at_a_time, pool->count); i++)
            pool->job(pool->user, worker, i);
    }
}

static void *serve(void *data)
{
    struct pool_worker *worker = data;
    struct pt_worker_pool *pool = worker->pool;

    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (!worker->called) {
            pthread_cond_wait(&worker->wake, &pool->lock);
            continue;
        }
        worker->called = false;
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        take_jobs(pool, worker - pool->workers);
        pthread_mutex_lock(&pool->lock);
        if (--pool->busy == 0)
            pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void start_threads(struct pt_worker_pool *pool, uint32_t size)
{
    for (; pool->started < size; pool->started++) {
        struct pool_worker *worker = &pool->workers[pool->started];

        worker->pool = pool;
        pthread_cond_init(&worker->wake, NULL);
        worker->thread = pt_thread_start(pool->name, serve, worker);
    }
}

void pt_worker_pool_run(struct pt_worker_pool *pool, uint32_t size, pt_worker_job *job, void *user,
                        size_t count)
{
    start_threads(pool, size);
    pool->job = job;
    pool->user = user;
    pool->count = count;
    pool->at_a_time = CLAMP(count / size / LEAST_TURNS, 1, MOST_JOBS_AT_A_TIME);
    pool->taken = 0;
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 1; i < size; i++) {
        pool->workers[i].called = true;
        pthread_cond_signal(&pool->workers[i].wake);
    }
    pthread_mutex_unlock(&pool->lock);

    take_jobs(pool, 0);

    /* One that has yet to get a CPU is not waited for. */
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 1; i < size; i++)
        pool->workers[i].called = false;
    while (pool->busy)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
