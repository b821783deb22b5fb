/* Threads that share a list of jobs with their owner, when it is too long for one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "src/base/setting.h"

struct pt_worker_pool;

/* Starts no thread until there is work for it. @name must last, and names the threads. */
struct pt_worker_pool *pt_worker_pool_create(const char *name);
void pt_worker_pool_destroy(struct pt_worker_pool *pool);

/* How many, the owner among them, should share work that could keep @useful of them busy: up to one
 * for every four CPUs, or else as many as PROF_TOP_WORKERS says, whatever the work. At least 1. */
uint32_t pt_worker_pool_size_for(const struct pt_worker_pool *pool, size_t useful);

/* @worker is below the size, and is 0 for the owner. */
typedef void pt_worker_job(void *user, uint32_t worker, size_t index);

/* Has @size workers call @job once for each index below @count, and returns when that is done. */
void pt_worker_pool_run(struct pt_worker_pool *pool, uint32_t size, pt_worker_job *job, void *user,
                        size_t count);
