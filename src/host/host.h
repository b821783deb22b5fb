/* Hosts the agents: tells them what happens, and serves what they ask. */
#pragma once

#include "src/base/agent.h"
#include "src/base/source.h"
#include "src/profile/bounds.h"
#include "src/stack/unwind_workers.h"

#define PT_MAX_AGENTS 16

struct pt_host;

struct pt_host_options {
    bool launching; /* these three as in struct pt_agent_host */
    bool count_calls;
    bool only_named;
    void (*add_source)(void *user, struct pt_source *source); /* takes it over */
    void (*start_glancing)(void *user);                       /* asks for calls of pt_host_glance */
    void *user;
};

/* Borrows @target and @walker. */
struct pt_host *pt_host_create(const struct pt_target *target, struct pt_walker *walker,
                               struct pt_host_options options);
void pt_host_destroy(struct pt_host *host); /* after the tasks have gone; finishes each agent */

/* Starts @agent, which must outlast the host. All are added before the first event, and are asked
 * about a frame in the order of adding. One that cannot start leaves a note. */
void pt_host_add(struct pt_host *host, const struct pt_agent *agent, bool requested);

/* Lets agents run programs of their own in the overflows of a source. */
void pt_host_use_overflow(struct pt_host *host, struct pt_overflow_handler *overflow);

/* What the agents asked for as they started. The results are the host's. */
char *const *pt_host_environment(const struct pt_host *host);
bool pt_host_follows_switches(const struct pt_host *host);

/* Adds a source for each agent that listens. */
void pt_host_start_listening(struct pt_host *host);

/* On the thread that reads @event, a sample: shows it to the agents that glance. */
void pt_host_glance(void *user, const struct pt_event *event, struct pt_sink *sink);

/* Tells the agents of an event other than a sample, after the pipeline has applied it. */
void pt_host_tell(struct pt_host *host, const struct pt_event *event);

/* Introduces the thread, and returns the hooks by which agents step through its stack; or NULL.
 * @sample is the counter's sample that pt_host_weigh will end, or NULL for any other stack. */
const struct pt_walk_hooks *pt_host_begin_walk(struct pt_host *host, struct pt_task *task,
                                               uint64_t time, const struct pt_sample_event *sample);

/* The same for workers. */
struct pt_shared_hooks pt_host_shared_hooks(struct pt_host *host);

/* Unwinds and interns a stack that came with something other than a counter's sample. */
uint32_t pt_host_context(struct pt_host *host, struct pt_task *task, uint64_t time,
                         const struct pt_sample_event *stack);

/* Shows the agents the sample of @walk, whose context and weight they may change. */
void pt_host_weigh(struct pt_host *host, const struct pt_walk *walk,
                   struct pt_agent_sample *sample);

/* Takes over what pt_profile_compact returned. */
void pt_host_renumber(struct pt_host *host, struct pt_renumbering *renumbering);

void pt_host_before_batch(struct pt_host *host);
void pt_host_after_batch(struct pt_host *host, uint64_t time);
void pt_host_thread_gone(struct pt_host *host, struct pt_task *task);
void pt_host_process_gone(struct pt_host *host, struct pt_task_process *process);
