/* Readers of /proc. Whatever they read may vanish at any moment, which is no error. */
#pragma once

#include "src/base/source.h"

struct pt_task_stat {
    char name[64]; /* raw: any byte but NUL */
    char state;    /* the kernel's letter */
    bool exiting;
    uint32_t parent_pid;
    uint32_t thread_count;
    uint64_t stack_start; /* of the main thread; 0 without the right to see it */
    uint64_t user_time;   /* these three are nanoseconds, in steps of a clock tick */
    uint64_t system_time;
    uint64_t children_time; /* of those that were waited for */
};

/* Of one thread, or with @tid 0 of the whole process. False if it has gone. */
bool pt_procfs_stat(uint32_t pid, uint32_t tid, struct pt_task_stat *stat);

/* A thread's CPU time in nanoseconds. False if it has gone. */
bool pt_procfs_thread_time(uint32_t pid, uint32_t tid, uint64_t *time);

/* Refines @letter, from pt_task_stat, by where in the kernel the thread sleeps. */
enum pt_thread_state pt_procfs_thread_state(uint32_t pid, uint32_t tid, char letter);

/* The first number after "@key:" in the status file of a process or thread, or -1. */
int64_t pt_procfs_status(uint32_t id, const char *key);

/* Arrays of uint32_t, which the caller frees. */
GArray *pt_procfs_processes(void);
GArray *pt_procfs_threads(uint32_t pid);

/* The arguments as they would be typed, or NULL. A lone word, which may be a title that the process
 * gave itself, is not quoted. The caller frees it. */
char *pt_procfs_command(uint32_t pid);

/* Emits the mappings of @pid, the executable ones alone unless @with_data, as of @time.
 * Emits none if they still match *digest, which it updates; 0 matches nothing. */
void pt_procfs_emit_mappings(uint32_t pid, uint64_t time, bool with_data, uint64_t *digest,
                             struct pt_sink *sink);
