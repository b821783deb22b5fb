/* The started agents, and their handles for processes and threads. For this folder only. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "src/base/channel_reader.h"
#include "src/base/setting.h"
#include "src/host/context_ids.h"
#include "src/host/host.h"

/* What the services that work within step() act on. */
struct pt_hosted_walk {
    struct pt_agent_walk shown;
    struct pt_walk *walk;
    uint32_t stack_switches;     /* during this walk */
    uint32_t earlier_insertions; /* within walk_end(): how many other agents have made */
};

/* A call of insert_frames(). */
struct pt_insertion {
    uint32_t depth;
    uint32_t count;
};

/* What a thread needs to walk stacks. The first is the pipeline's. */
struct pt_host_worker {
    bool is_ahead;
    const struct pt_sample_event *sample; /* the one being taken, or NULL */
    GArray *insertions;                   /* of the current walk */
    uint32_t row_counts[PT_TABLES]; /* the profile has at least so many, which spares its lock */
    struct pt_hosted_walk stepping[PT_MAX_AGENTS];
};

/* The calling thread's index among those. */
extern _Thread_local uint32_t pt_host_worker_index;

struct pt_hosted_agent {
    struct pt_agent_host services; /* first, so that a service finds its agent */
    struct pt_host *host;
    const struct pt_agent *agent;
    void *self;
    uint32_t index;
    atomic_bool failed;
    bool listens;
    uint32_t overflow_slot; /* plus 1; 0 until it asks for one */
    atomic_bool glances;
    struct pt_channel_reader *channel; /* until its listener takes it over */
    GArray *metrics;                   /* of struct pt_hosted_metric, by the agent's id for it */
    const struct pt_event *message;    /* during message() */
};

struct pt_hosted_metric {
    char *name;
    uint32_t id; /* in the profile; PT_NONE until it is first needed */
};

/* A process or thread has one of these for each agent, in an array. */
struct pt_process_handle {
    struct pt_agent_process shown;
    struct pt_task_process *process;
    struct pt_space claims; /* the executable ranges are the claimed ones */
    enum pt_agent_sharing sharing;
};

struct pt_thread_handle {
    struct pt_agent_thread shown;
    struct pt_task *task;
};

struct pt_host {
    const struct pt_target *target;
    struct pt_walker *walker;
    struct pt_host_options options;
    struct pt_overflow_handler *overflow; /* or NULL */
    struct pt_walk_hooks hooks;
    struct pt_host_worker workers[PT_MAX_WORKERS];
    pthread_mutex_t naming; /* of threads, which walks that are ahead may do */
    struct pt_hosted_agent *agents[PT_MAX_AGENTS];
    uint32_t count;
    char **environment;
    bool follows_switches;
    uint64_t time;                  /* of the latest event */
    struct pt_probes *probes;       /* NULL until the first is attached */
    uint32_t overflow_slots;        /* how many have been given out */
    GHashTable *served_at_overflow; /* pid to the process that an agent's program runs for */
    struct pt_lock_waits *lock_waits;
    struct pt_unseen_locks *unseen_locks;
    struct pt_blocked_stack *blocked; /* NULL until blocked_context() is first called */
    char *variable;                   /* that find_variable() last gave */
    struct pt_task *described_task;   /* by message_frame(); or NULL */
    const struct pt_sample_event *described_stack;
    struct pt_context_ids *context_ids;
};

/* Loops over the agents that are switched on and have the function @hook. */
#define FOR_EACH_AGENT(hosted, host, hook)                                                         \
    for (struct pt_hosted_agent **next_ = (host)->agents, *(hosted);                               \
         next_ < (host)->agents + (host)->count && ((hosted) = *next_); next_++)                   \
        if ((hosted)->agent->hook && !(hosted)->failed)

static inline struct pt_hosted_agent *pt_hosted_of(struct pt_agent_host *services)
{
    return (struct pt_hosted_agent *)services;
}

static inline struct pt_host_worker *pt_host_own_worker(struct pt_host *host)
{
    return &host->workers[pt_host_worker_index];
}

static inline const struct pt_target *pt_target_of(struct pt_agent_host *services)
{
    return pt_hosted_of(services)->host->target;
}

static inline struct pt_task_process *pt_process_of(const struct pt_agent_process *shown)
{
    return ((const struct pt_process_handle *)shown)->process;
}

static inline struct pt_task *pt_task_of(const struct pt_agent_thread *shown)
{
    return ((const struct pt_thread_handle *)shown)->task;
}

/* These tell every agent. @parent is NULL unless its fork is the current event. */
void pt_host_introduce_process(struct pt_host *host, struct pt_task_process *process,
                               const struct pt_task_process *parent);
void pt_host_introduce_thread(struct pt_host *host, struct pt_task *task); /* if it is new */
void pt_host_show_module(struct pt_host *host, struct pt_task_process *process,
                         const struct pt_mapping *mapping);

/* Introduces the thread, and its process, if they are new. */
struct pt_agent_thread *pt_hosted_thread(struct pt_hosted_agent *hosted, struct pt_task *task);

struct pt_agent_module pt_hosted_module(const struct pt_mapping *mapping);

/* Whether an id from the agent exists. If not, it is switched off. May take the profile's lock. */
bool pt_hosted_has_row(struct pt_hosted_agent *hosted, enum pt_table table, uint32_t id);

/* From the profile's id to a lasting one for agents, and back, which fails as pt_hosted_has_row
 * does. */
pt_agent_context_id pt_host_show_context(const struct pt_host *host, uint32_t context);
bool pt_hosted_take_context(struct pt_hosted_agent *hosted, pt_agent_context_id id,
                            uint32_t *context);

void pt_host_init_stepping(struct pt_host *host);
void pt_host_deinit_stepping(struct pt_host *host);

/* Each of these fills in its share of the services. */
void pt_offer_run_services(struct pt_agent_host *services);
void pt_offer_target_services(struct pt_agent_host *services);
void pt_offer_profile_services(struct pt_agent_host *services);
void pt_offer_wait_services(struct pt_agent_host *services);
void pt_offer_overflow_services(struct pt_agent_host *services);
void pt_offer_code_services(struct pt_agent_host *services);
void pt_offer_stack_services(struct pt_agent_host *services);
void pt_offer_walk_services(struct pt_agent_host *services);

/* A source of what comes through @channel, which it takes over, or with NULL of what the agent's
 * listen() posts. The caller owns it. */
struct pt_source *pt_hosted_listener(struct pt_hosted_agent *hosted,
                                     struct pt_channel_reader *channel);

/* Takes @process from the agent whose program runs in its overflows, if there is one. */
void pt_host_stop_at_overflow(struct pt_host *host, const struct pt_task_process *process);
