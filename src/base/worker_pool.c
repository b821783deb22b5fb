#include "src/base/worker_pool.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "src/base/thread.h"

#define CPUS_PER_MEMBER 4
#define JOBS_AT_A_TIME 16

struct member {
    struct pt_worker_pool *team;
    pthread_t thread;
    pthread_cond_t wake;
    bool called; /* under the team's lock */
};

struct pt_worker_pool {
    const char *name;
    uint32_t most;
    bool forced;
    uint32_t hired;
    struct member members[PT_MAX_WORKERS];

    pt_worker_job *job;
    void *user;
    size_t count;
    atomic_size_t taken;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t finished;
    uint32_t busy;
    bool dismissed;
};

struct pt_worker_pool *pt_worker_pool_create(const char *name)
{
    struct pt_worker_pool *team = g_new0(struct pt_worker_pool, 1);
    uint32_t number = pt_setting(PT_SETTING_WORKERS);
    cpu_set_t cpus;

    team->name = name;
    team->hired = 1;
    team->forced = number > 0;
    if (!team->forced) {
        number = sched_getaffinity(0, sizeof(cpus), &cpus) ? PT_MAX_WORKERS
                                                           : CPU_COUNT(&cpus) / CPUS_PER_MEMBER;
    }
    team->most = CLAMP(number, 1, PT_MAX_WORKERS);
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->finished, NULL);
    return team;
}

void pt_worker_pool_destroy(struct pt_worker_pool *team)
{
    pthread_mutex_lock(&team->lock);
    team->dismissed = true;
    pthread_mutex_unlock(&team->lock);
    for (struct member *member = team->members + 1; member < team->members + team->hired;
         member++) {
        pthread_cond_signal(&member->wake);
        pthread_join(member->thread, NULL);
        pthread_cond_destroy(&member->wake);
    }
    pthread_cond_destroy(&team->finished);
    pthread_mutex_destroy(&team->lock);
    g_free(team);
}

uint32_t pt_worker_pool_size_for(const struct pt_worker_pool *team, size_t useful)
{
    return team->forced ? team->most : CLAMP(useful, 1, team->most);
}

static void take_jobs(struct pt_worker_pool *team, uint32_t member)
{
    for (size_t first; (first = atomic_fetch_add(&team->taken, JOBS_AT_A_TIME)) < team->count;) {
        for (size_t i = first; i < MIN(first + JOBS_AT_A_TIME, team->count); i++)
            team->job(team->user, member, i);
    }
}

static void *serve(void *data)
{
    struct member *member = data;
    struct pt_worker_pool *team = member->team;

    pthread_mutex_lock(&team->lock);
    while (!team->dismissed) {
        if (!member->called) {
            pthread_cond_wait(&member->wake, &team->lock);
            continue;
        }
        member->called = false;
        team->busy++;
        pthread_mutex_unlock(&team->lock);
        take_jobs(team, member - team->members);
        pthread_mutex_lock(&team->lock);
        if (--team->busy == 0)
            pthread_cond_signal(&team->finished);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static void hire(struct pt_worker_pool *team, uint32_t size)
{
    for (; team->hired < size; team->hired++) {
        struct member *member = &team->members[team->hired];

        member->team = team;
        pthread_cond_init(&member->wake, NULL);
        member->thread = pt_thread_start(team->name, serve, member);
    }
}

void pt_worker_pool_run(struct pt_worker_pool *team, uint32_t size, pt_worker_job *job, void *user,
                        size_t count)
{
    hire(team, size);
    team->job = job;
    team->user = user;
    team->count = count;
    team->taken = 0;
    pthread_mutex_lock(&team->lock);
    for (uint32_t i = 1; i < size; i++) {
        team->members[i].called = true;
        pthread_cond_signal(&team->members[i].wake);
    }
    pthread_mutex_unlock(&team->lock);

    take_jobs(team, 0);

    /* One that has yet to get a CPU is not waited for. */
    pthread_mutex_lock(&team->lock);
    for (uint32_t i = 1; i < size; i++)
        team->members[i].called = false;
    while (team->busy)
        pthread_cond_wait(&team->finished, &team->lock);
    pthread_mutex_unlock(&team->lock);
}
