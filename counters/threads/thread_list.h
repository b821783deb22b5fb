/* The target's processes and threads, as the records and /proc tell of them. */
#pragma once

#include "counters/threads/stack_top.h"
#include "counters/threads/target_kind.h"
#include "src/base/source.h"
#include "src/os/procfs.h"

#define PT_POLLS_UNTIL_IDLE 3

struct pt_listed_process {
    uint32_t pid;
    uint32_t parent_pid;
    GQueue threads;      /* of struct pt_listed_thread */
    uint32_t live_count; /* of those, the ones that have not exited */
    uint32_t uncovered_count;
    bool gone;
    bool was_born; /* there is a record of that */
    bool is_known; /* these two for a control group: it has been looked at; it is now outside */
    bool has_left;

    uint64_t heard_at;    /* as for a thread */
    uint64_t space_since; /* its latest fork or exec */
    uint64_t maps_digest;
    bool is_traced;  /* by the program that records switches */
    bool maps_stale; /* mappings may have been made without a record */
    uint64_t mapped_size;
    uint32_t suspicions;

    /* Kept by cpu_time.c. */
    bool is_metered;
    struct pt_task_stat stat;
    uint64_t clock;
    uint64_t reported;        /* of its clock */
    uint64_t children_credit; /* of its children's time, what has been reported */
    uint64_t late_run_time;   /* of samples that were drained after their thread's exit */
    uint32_t recent_exits;
    double recent_user_time;
    double recent_system_time;
};

struct pt_listed_thread {
    uint32_t tid;
    struct pt_listed_process *process;
    GList link;
    /* The time of its birth's record, else of the first that came; or 0. What /proc says of it is
     * dated no earlier, or the birth would be taken for that of a known thread, and ignored. */
    uint64_t heard_at;
    uint64_t named_at; /* its latest fork or rename */
    uint32_t name_hash;
    bool tells_name; /* with its samples, which is sooner than /proc would be read */
    bool exited;
    bool awaits_exec; /* until then, its name and mappings are our own */

    bool covered;       /* has events, its own or inherited */
    bool has_originals; /* of inherited events, into which the kernel adds up the copies */
    bool refused;       /* they could not be opened, and will not be tried again */
    struct pt_thread_events *events; /* its own, if it must be closed when the thread ends */
    uint32_t newest_serial;          /* of the events whose records count */
    uint32_t older_serial;           /* of the latest record that was dropped as doubled */
    uint64_t taken_at; /* when another thread's exec may have taken this number over */
    struct pt_stack_top stack_top;

    /* Kept by cpu_time.c. */
    uint64_t cpu_time;
    uint64_t sampled_time; /* since cpu_time was read */
    uint64_t load;         /* recent CPU time */
    uint8_t busy_polls;    /* polls until it counts as idle */
    enum pt_thread_state state;
};

struct pt_thread_list {
    enum pt_target_kind target;
    struct pt_sink *sink;
    bool with_data_mappings;
    bool newcomers_covered; /* a new thread gets its events from the kernel */
    bool all_covered;       /* no thread needs any, since the CPUs have them */
    char *cgroup;           /* its folder, for that kind of target; the list frees it */

    /* Called now and then during long walks. It may add threads, but removes none. */
    void (*drain)(void *context);
    void *context;
    uint32_t steps;

    GPtrArray *processes;
    GHashTable *by_pid;
    GHashTable *by_tid;
    GHashTable *unrelated; /* pids that are known to be no descendants */
    uint32_t live_count;
    uint32_t uncovered_count; /* live, and neither covered nor refused */
    bool needs_selection;     /* a thread came without events, or went with some */
    bool needs_search;        /* processes may have been born without a record */
    uint64_t last_birth;
    uint64_t retired_time; /* emitted at threads' exits; cpu_time.c takes it */
};

static inline struct pt_listed_thread *pt_first_thread(const struct pt_listed_process *process)
{
    return process->threads.head ? process->threads.head->data : NULL;
}

static inline struct pt_listed_thread *pt_next_thread(const struct pt_listed_thread *thread)
{
    return thread->link.next ? thread->link.next->data : NULL;
}

void pt_thread_list_init(struct pt_thread_list *list, enum pt_target_kind target,
                         struct pt_sink *sink);
void pt_thread_list_deinit(struct pt_thread_list *list);

/* Counts a step of a long walk, and keeps the rings from filling meanwhile. */
void pt_thread_list_step(struct pt_thread_list *list);

struct pt_listed_process *pt_thread_list_find_process(const struct pt_thread_list *list,
                                                      uint32_t pid);

/* Adds a target: a process, or for PT_TARGET_THREADS one thread. */
void pt_thread_list_add_target(struct pt_thread_list *list, uint32_t id);

/* Learns from a record of the events @serial. Returns the thread that it is about, if any. Sets
 * *doubled if newer events cover the thread too, so that the record must be dropped. */
struct pt_listed_thread *pt_thread_list_observe(struct pt_thread_list *list,
                                                const struct pt_event *event, uint32_t serial,
                                                bool *doubled);

/* These two bring the thread list into line with /proc, and emit what they find. */
void pt_thread_list_search_threads(struct pt_thread_list *list, struct pt_listed_process *process,
                                   bool covered);
void pt_thread_list_search_processes(struct pt_thread_list *list);
void pt_thread_list_search_all(struct pt_thread_list *list); /* both, for every process */

/* Looks at the processes that have joined a control group, and so far only left records. */
void pt_thread_list_admit_joiners(struct pt_thread_list *list);

/* Whether the target is a launched command that has yet to exec. */
bool pt_thread_list_awaits_exec(const struct pt_thread_list *list);

/* For new events: no thread has any of its own, and all are @covered or none. */
void pt_thread_list_reset_coverage(struct pt_thread_list *list, bool covered);

/* Emits the thread's name if it is news. */
void pt_thread_list_name(struct pt_thread_list *list, struct pt_listed_thread *thread,
                         const char *name);
void pt_thread_list_emit_mappings(struct pt_thread_list *list, struct pt_listed_process *process);

/* Threads without events have run: marks the mappings as stale if they seem to have changed. */
void pt_thread_list_suspect_mappings(const struct pt_thread_list *list,
                                     struct pt_listed_process *process);

void pt_thread_list_set_covered(struct pt_thread_list *list, struct pt_listed_thread *thread,
                                bool covered, bool refused);

/* For an exit that left no record. */
void pt_thread_list_emit_exit(struct pt_thread_list *list, struct pt_listed_thread *thread);

/* A thread that died during the attach left no record. Looks until it finds one that lives. */
void pt_thread_list_notice_zombies(struct pt_thread_list *list);

/* For a thread whose record of exit only meant that the kernel took its events away. */
void pt_thread_list_revive(struct pt_thread_list *list, struct pt_listed_thread *thread);

/* Frees the processes that have gone and the threads that have exited, once they have no events. */
void pt_thread_list_sweep(struct pt_thread_list *list);
