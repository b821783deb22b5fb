/* Follows whether each thread works, waits for another or does neither, which idleness depends on.
 * Every change takes effect at agent->machine.time. Levels see only level.h. */
#pragma once

#include <glib.h>

#include "agents/pthread/idleness.h"
#include "agents/pthread/level.h"

enum pt_sched_state {
    PT_UNSEEN, /* nothing has told yet what it does */
    PT_ON_CPU,
    PT_READY,
    PT_BLOCKED,
    PT_GONE,
};

/* What a poll found a thread blocked for. */
struct pt_polled_cause {
    enum pt_wait_reason reason;
    pt_agent_context_id context; /* or 0 */
    uint64_t began;              /* these two of the poll */
    uint64_t ended;
    uint64_t unwound_for; /* the time of the mappings that its stack was unwound with */
};

enum pt_cause_use {
    PT_CAUSE_UNUSED,
    PT_CAUSE_OWN,      /* the poll fell within the present block */
    PT_CAUSE_BORROWED, /* it fell within an earlier one */
};

struct pt_pthread_process {
    struct pt_agent_process *handle;
    void *slots[PT_LEVEL_SLOTS];
    GList link;
    GQueue threads; /* that have not exited */
    struct pt_process_idleness idleness;
    uint32_t on_cpu;
    uint64_t quiet_since; /* when one last left a CPU */
    uint64_t cpus_due;    /* when to count its CPUs again */
    uint64_t mapped_at;   /* when it last mapped a file */
    bool has_libc;
    bool has_libomp;
    bool has_go;
    bool hides_calls; /* we may not read which system call a thread is in */
};

struct pt_pthread_thread {
    struct pt_agent_thread *handle;
    struct pt_pthread_process *process;
    void *slots[PT_LEVEL_SLOTS];
    GList link;

    enum pt_sched_state sched;
    enum pt_idleness_role role;
    uint64_t last_event_at; /* its latest switch or sample */
    uint64_t summed_until;  /* its time is in the next up to here */
    uint64_t recent_cpu;    /* drains while it is blocked */
    bool has_worked;
    bool seen_spinning;      /* by its latest sample */
    bool told_spinning;      /* to the host */
    struct pt_wait reported; /* by a level */

    enum pt_wait_reason polled; /* when it was last found blocked */
    bool needs_sibling;         /* only another thread could end that block */
    bool has_timeout;           /* or else a time limit could */
    uint64_t polled_at;
    uint64_t found_ready_at; /* by the latest poll that was believed */
    bool found_blocked;      /* by the latest poll */
    bool poll_pending;       /* the events have yet to reach that poll */

    /* These are for wait_causes.c. */
    struct pt_polled_cause polled_cause; /* that the events have yet to reach */
    struct pt_polled_cause seen_cause;   /* the latest that they have passed */
    enum pt_cause_use seen_use;
    uint64_t seen_length; /* of the block that it fell within */
    uint64_t blocked_at;
};

struct pt_pthread {
    struct pt_agent_host *host;
    void *level_selves[PT_LEVEL_SLOTS]; /* NULL for one that does not run */

    bool traces_blocks; /* a level has the stack of each */
    struct pt_futex_judge *judge;
    struct pt_sync_libraries *libraries;
    struct pt_machine_idleness machine; /* also holds the time that the events have reached */
    GQueue processes;
    uint32_t thread_count;
    uint64_t next_booking;
    bool knows_run_time; /* some sample stood for CPU time */
    bool has_sampled;
    bool sees_wake_ups;
    bool lacks_switches; /* so polls alone tell when a thread blocks */

    uint64_t next_round; /* these four pace the polls */
    uint64_t poll_pause;
    uint32_t round_polls;
    uint32_t unseen_count;

    double noted_cpus;
};

void pt_states_add_process(struct pt_pthread *agent, struct pt_agent_process *handle);
void pt_states_remove_process(struct pt_pthread *agent, struct pt_pthread_process *process);
void pt_states_add_thread(struct pt_pthread *agent, struct pt_agent_thread *handle);
void pt_states_remove_thread(struct pt_pthread *agent, struct pt_pthread_thread *thread);

/* An exec ends every thread but one, and leaves no record of that. */
void pt_states_exec(struct pt_pthread *agent, struct pt_pthread_process *process);

void pt_states_move(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                    enum pt_sched_state state);
void pt_states_wake(struct pt_pthread *agent, struct pt_pthread_thread *thread);
void pt_states_set_polled(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                          enum pt_wait_reason reason);

/* Charges the sample its share of the idle cores, unless it caught the thread @spinning. */
void pt_states_take_sample(struct pt_pthread *agent, struct pt_pthread_thread *thread,
                           const struct pt_agent_sample *sample, bool spinning);

/* Hands the idle time in which no thread worked to the profile, if it is time to. */
void pt_states_book(struct pt_pthread *agent);
