/* One agent as its host keeps it. For this folder only. */
#pragma once

#include <stdatomic.h>

#include "src/base/channel_reader.h"
#include "src/host/host.h"

/* What the services that work within step() act on. */
struct pt_hosted_walk {
    struct pt_agent_walk shown;
    struct pt_walk *walk;
    bool stepped; /* step() was called during this walk */
};

struct pt_hosted_agent {
    struct pt_agent_host services; /* first, so that a service finds its guest */
    struct pt_host *host;
    const struct pt_agent *agent;
    void *self;
    uint32_t index;
    atomic_bool failed;
    bool listens;
    atomic_bool glances;
    struct pt_channel_reader *channel; /* until its listener takes it over */
    GArray *metrics;                   /* of struct pt_hosted_metric, by the agent's id for it */
    struct pt_hosted_walk stepping;
    const struct pt_event *message; /* during message() */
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
};

struct pt_thread_handle {
    struct pt_agent_thread shown;
    struct pt_task *task;
};

#define PT_KEPT_RENUMBERINGS 4

struct pt_host {
    struct pt_parts *parts;
    struct pt_hosted_agent *guests[PT_MAX_AGENTS];
    uint32_t count;
    char **environment;
    bool follows_switches;
    uint64_t time;            /* of the latest event */
    struct pt_probes *probes; /* NULL until the first is attached */
    uint32_t era;             /* how often contexts have been renumbered */
    struct pt_renumbering *renumberings[PT_KEPT_RENUMBERINGS]; /* the latest, by era */
};

static inline struct pt_hosted_agent *pt_hosted_of(struct pt_agent_host *services)
{
    return (struct pt_hosted_agent *)services;
}

static inline struct pt_parts *pt_parts_of(struct pt_agent_host *services)
{
    return pt_hosted_of(services)->host->parts;
}

static inline struct pt_task_process *pt_process_of(const struct pt_agent_process *shown)
{
    return ((const struct pt_process_handle *)shown)->process;
}

static inline struct pt_task *pt_task_of(const struct pt_agent_thread *shown)
{
    return ((const struct pt_thread_handle *)shown)->task;
}

/* Introduces the thread, and its process, to every agent if they are new. */
struct pt_agent_thread *pt_hosted_thread(struct pt_hosted_agent *guest, struct pt_task *task);

struct pt_agent_module pt_hosted_module(const struct pt_mapping *mapping);

/* Whether an id from the agent exists. If not, it is switched off. Takes the profile's lock. */
bool pt_hosted_has_row(struct pt_hosted_agent *guest, enum pt_table table, uint32_t id);

/* From the profile's id to an agent's, and back, which fails as pt_hosted_has_row does. */
pt_agent_context_id pt_host_show_context(const struct pt_host *host, uint32_t context);
bool pt_hosted_take_context(struct pt_hosted_agent *guest, pt_agent_context_id id,
                            uint32_t *context);

/* Each of these fills in its share of the services. */
void pt_offer_run_services(struct pt_agent_host *services);
void pt_offer_target_services(struct pt_agent_host *services);
void pt_offer_profile_services(struct pt_agent_host *services);
void pt_offer_overflow_services(struct pt_agent_host *services);
void pt_offer_code_services(struct pt_agent_host *services);
void pt_offer_walk_services(struct pt_agent_host *services);

/* A source of what comes through @channel, which it takes over, or with NULL of what the agent's
 * listen() posts. The caller owns it. */
struct pt_source *pt_hosted_listener(struct pt_hosted_agent *guest,
                                     struct pt_channel_reader *channel);

/* The service start_glancing(). */
void pt_hosted_start_glancing(struct pt_agent_host *services);
