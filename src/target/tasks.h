/* The target's processes and threads at the moment that the pipeline has reached. Functions here
 * take the profile's lock themselves. */
#pragma once

#include "src/process/space.h"
#include "src/profile/profile.h"

struct pt_task_process {
    uint32_t pid;
    uint32_t row;          /* in the profile; PT_NONE until a thread needs one */
    uint32_t threads;      /* that point here */
    uint32_t main_tid;     /* of the thread that its first one only waits for, by an agent; or 0 */
    char pausing_name[16]; /* of the thread that stops the others now and then, likewise; or "" */
    char name[16];
    char *command;          /* NULL unless it was seen */
    uint64_t command_due;   /* when to read it again */
    uint64_t command_pause; /* until the time after that */
    struct pt_space space;
    size_t inherited;                  /* mappings that the space began with */
    struct pt_code_table *code;        /* NULL until it may have generated code */
    struct pt_task *remainder;         /* the stand-in with tid 0, once there is one */
    struct pt_process_handle *handles; /* the agent host's; NULL until the agents know of it */
};

enum pt_name_origin {
    PT_NAME_ASSUMED,   /* its process's, for want of a record */
    PT_NAME_INHERITED, /* its parent's or its program's */
    PT_NAME_CHOSEN,
    PT_NAME_FULL, /* its runtime's, from an agent */
};

/* A thread's row under a name that it has left, and may take again. */
struct pt_former_row {
    uint32_t row;
    char *name;
    /* These two since the thread's last reading. */
    uint64_t seen_time;
    uint64_t held_time;
};

struct pt_task {
    uint32_t tid;
    uint32_t row; /* see pt_task_row */
    struct pt_task_process *process;
    char *name;
    char kernel_name[16];
    enum pt_thread_state state;
    uint64_t birth_time; /* 0 unless its fork was seen */
    uint64_t exit_time;
    uint64_t seen_time; /* that its samples stand for, since its last reading */

    /* The row follows the name only once there is something to store. */
    char *row_name;
    enum pt_name_origin name_origin;
    uint64_t named_at;
    uint64_t held_since; /* when the row became its own, or was last read */
    uint64_t run_time;   /* of all its samples, roughly */
    GArray *former_rows; /* of struct pt_former_row, the latest last; or NULL */

    bool after_exec;        /* no sample has yet found it in the new program */
    bool state_is_followed; /* by something that knows better than /proc why it is blocked */

    /* These start as NULL. Their owners free them when the listener is told. */
    struct pt_thread_stack *stack;    /* src/stack's */
    struct pt_thread_handle *handles; /* src/host's */
    struct pt_thread_waits *waits;    /* src/pipeline's */
    struct pt_timed_thread *timed;    /* wall_time.c's */
};

struct pt_tasks;

/* Told of each thread just before it is forgotten, and then of its process if it was the last. */
struct pt_task_listener {
    void (*thread_gone)(void *user, struct pt_task *task);
    void (*process_gone)(void *user, struct pt_task_process *process);
    void *user;
};

/* @rank is given to every process. */
struct pt_tasks *pt_tasks_create(struct pt_profile *profile, uint32_t rank,
                                 struct pt_task_listener listener);
void pt_tasks_destroy(struct pt_tasks *tasks);

/* Adds the thread if it is new. The result lasts until the next of the calls that take an event
 * or a time. Tid 0 gives the process's stand-in for what belongs to no known thread. */
struct pt_task *pt_tasks_get(struct pt_tasks *tasks, uint32_t pid, uint32_t tid);
struct pt_task_process *pt_tasks_find_process(struct pt_tasks *tasks, uint32_t pid); /* or NULL */

/* A thread of @process that is already known, or its stand-in for tid 0; else NULL. */
struct pt_task *pt_tasks_find_in(struct pt_tasks *tasks, struct pt_task_process *process,
                                 uint32_t tid);

/* Its id in the profile under its present name, added now if need be: threads and names that never
 * matter get no row. */
uint32_t pt_task_row(struct pt_tasks *tasks, struct pt_task *task);

/* Gives it the name that its runtime knows it by, at @time. If that only completes the kernel's,
 * it keeps its row. */
void pt_task_set_full_name(struct pt_tasks *tasks, struct pt_task *task, const char *name,
                           uint64_t time);

void pt_task_set_state(struct pt_tasks *tasks, struct pt_task *task, enum pt_thread_state state);

/* Likewise, for a state that is better known than from /proc, which from now on only tells of
 * stops. */
void pt_task_follow_state(struct pt_tasks *tasks, struct pt_task *task, enum pt_thread_state state);

/* The kernel gives pid 0 to the idle task, and also to all that run outside the observer's PID
 * namespace. Call this where there may be such. */
void pt_tasks_admit_outsiders(struct pt_tasks *tasks);

/* In a live run, reads the command line of the process @pid if that is due at @time: soon after
 * an exec, and ever more rarely for a title that it may give itself. */
void pt_tasks_read_command(struct pt_tasks *tasks, uint32_t pid, uint64_t time);

/* Applies a fork, exec, name or exit event. */
void pt_tasks_apply(struct pt_tasks *tasks, const struct pt_event *event);

/* Forgets threads that exited well before @time. They are kept a while for stragglers. */
void pt_tasks_sweep(struct pt_tasks *tasks, uint64_t time);
