/* Reads /proc. A process or thread may vanish at any moment, which is no error. Wherever a function
 * takes @pid and @tid, a @tid of 0 means the whole process. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "src/base/event.h"

struct pt_task_stat {
    char name[64]; /* raw: any byte but NUL */
    char state;    /* the kernel's letter */
    bool exiting;
    bool is_kernel_thread;
    uint32_t parent_pid;
    uint32_t thread_count;
    uint64_t stack_start; /* of the main thread; 0 without the right to see it */
    uint64_t heap_start;  /* likewise */
    uint64_t start_time;  /* since boot. These five are nanoseconds, in steps of a clock tick */
    uint64_t user_time;
    uint64_t system_time;
    uint64_t children_time; /* of those that were waited for */
    uint64_t children_user_time;
};

struct pt_task_status {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t own_tid; /* in its own PID namespace */
    uid_t real_user;
    uid_t effective_user;
    uint64_t mapped_kib; /* these two are 0 for a leader that has exited */
    uint64_t library_kib;
};

/* Reads the start of the file @name into @text, as a string, without allocating. Returns its
 * length, or -1 with errno, and then leaves "". */
ssize_t pt_procfs_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size);

/* All of the file @name, or NULL. The caller frees it. @length may be NULL. */
char *pt_procfs_read_all(uint32_t pid, uint32_t tid, const char *name, size_t *length);

/* These four are false if it has gone. */
bool pt_procfs_stat(uint32_t pid, uint32_t tid, struct pt_task_stat *stat);
bool pt_procfs_status(uint32_t pid, uint32_t tid, struct pt_task_status *status);
bool pt_procfs_thread_time(uint32_t pid, uint32_t tid, uint64_t *cpu_time);
bool pt_procfs_owner(uint32_t pid, uid_t *owner); /* the effective user */

/* What a blocked thread is doing, judged by the kernel function that its `wchan` file names. */
enum pt_thread_state pt_procfs_wchan_state(const char *place);

/* Refines @letter, from pt_task_stat, by the thread's `wchan`. */
enum pt_thread_state pt_procfs_thread_state(uint32_t pid, uint32_t tid, char letter);

/* Arrays of uint32_t, which the caller frees. */
GArray *pt_procfs_processes(void);
GArray *pt_procfs_threads(uint32_t pid);

/* A leader that has exited has no root, mappings or memory, though its process does. This gives
 * "/proc/PID/task/TID" for @tid, or else for a thread that still has them. The caller frees it. */
char *pt_procfs_living_task(uint32_t pid, uint32_t tid);

/* The inode of the PID namespace of @pid, or with @pid 0 of ours; 0 if it cannot be seen. */
uint64_t pt_procfs_pid_namespace(uint32_t pid);

/* The arguments as they would be typed, or NULL. A lone word, which may be a title that the process
 * gave itself, is not quoted. The caller frees it. */
char *pt_procfs_command(uint32_t pid);

/* The `maps` file of any thread that still has one, or NULL. The caller frees it. */
char *pt_procfs_maps(uint32_t pid);

/* Parses one line of that, without its newline. @mapping's path points into it. */
bool pt_procfs_parse_mapping(const char *line, struct pt_mapping_event *mapping);
