/* A process whose files we read. It may be hostile, while we may be root. */
#pragma once

#include <sys/stat.h>

#include "agents/jit/sink.h"

#define PT_JIT_MAX_ANCESTORS 8

/* The forks that led to a process since the last exec, as far as we saw them. */
struct pt_jit_lineage {
    struct pt_jit_fork {
        uint32_t own_pid; /* of the ancestor that forked */
        uint64_t time;
    } forks[PT_JIT_MAX_ANCESTORS];
    uint32_t count;
};

struct pt_jit_target {
    struct pt_agent_host *host;
    struct pt_agent_process *process;
    int root; /* held, so that its last files can be read when it has gone; or -1 for our own */
    uid_t owners[2];
    uint32_t own_pid; /* as it sees itself */
    uint64_t born;    /* at most a clock tick early; 0 if that is unknown */
    bool exited;
    const struct pt_jit_lineage *lineage;
};

/* One that has gone already, or is in a perf.data file, is taken to be like ourselves. It borrows
 * @lineage. */
void pt_jit_target_init(struct pt_jit_target *target, struct pt_agent_host *host,
                        struct pt_agent_process *process, const struct pt_jit_lineage *lineage);
void pt_jit_target_deinit(struct pt_jit_target *target);

/* The id by which one of its threads knows itself. */
uint32_t pt_jit_target_own_tid(const struct pt_jit_target *target, uint32_t tid);

/* When the ancestor that calls itself @own_pid forked the line that leads to this process. It is at
 * most a clock tick early, and 0 if a process on the way has ended. */
uint64_t pt_jit_target_forked_from(const struct pt_jit_target *target, uint64_t own_pid);

/* Opens the regular file at @sink's path within its root, or gives -1. One that is there, but is
 * someone else's, gets a warning. */
int pt_jit_target_open(const struct pt_jit_target *target, struct pt_jit_sink *sink,
                       struct stat *status);

/* When the file was last written. */
uint64_t pt_jit_modified(const struct stat *status);
