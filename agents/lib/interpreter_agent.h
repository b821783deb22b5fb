/* The hooks of an interpreter's agent. It finds the interpreter in each process, checks its layout,
 * has its stacks taken, and puts them among the native frames. */
#pragma once

#include "agents/lib/block_stacks.h"
#include "agents/lib/interleave.h"
#include "agents/lib/lock_poller.h"

#define PT_MOST_EARLY_RANGES 64

/* What start() returns, or the first member of that. A process's data is its struct pt_vm. */
struct pt_interpreter_agent {
    const struct pt_interpreter *interpreter;
    struct pt_agent_host *host;
    bool from_inside; /* stacks come through sent_stack(), and are not read */
    GHashTable *vms;  /* by pid */

    /* Generated code in the process whose modules were shown last, while it has no VM. What lies
     * below the interpreter's file is shown first after an attach or a fork. */
    const struct pt_agent_process *early_process;
    struct pt_agent_module early_ranges[PT_MOST_EARLY_RANGES];
    uint32_t early_count;

    /* The process that started last, and the process that forked it, if that has a VM. */
    const struct pt_agent_process *latest_child;
    uint32_t forking_pid;

    struct pt_capture capture;
    struct pt_block_stacks *blocks;
    struct pt_lock_poller *poller;                               /* the agent adds its processes */
    struct pt_interpreter_walker *walkers[PT_AGENT_MAX_WORKERS]; /* each once it is needed */
};

/* For start(): gives @size bytes, which are zero after the struct; or NULL unless the run is live.
 */
void *pt_interpreter_start(const struct pt_interpreter *interpreter, struct pt_agent_host *host,
                           size_t size);

/* Checks a booting VM, and has its stacks taken once it is readable. */
void pt_interpreter_check(struct pt_interpreter_agent *agent, struct pt_vm *vm);

/* For the first step() of a walk. A long block is walked only once, and the next check of a booting
 * VM would come too late for it. */
void pt_interpreter_check_if_blocked(struct pt_interpreter_agent *agent,
                                     const struct pt_agent_thread *thread);

/* Give each of these to struct pt_agent, or call it from a hook of the agent's own. */
void pt_interpreter_finish(void *self);
void pt_interpreter_process_start(void *self, struct pt_agent_process *process, uint64_t time);
void pt_interpreter_process_exec(void *self, struct pt_agent_process *process, uint64_t time);
void pt_interpreter_process_end(void *self, struct pt_agent_process *process);
void pt_interpreter_module(void *self, struct pt_agent_process *process,
                           const struct pt_agent_module *module, uint64_t time);
void pt_interpreter_after_batch(void *self, uint64_t time);
enum pt_agent_step pt_interpreter_step(void *self, const struct pt_agent_walk *walk);
void pt_interpreter_walk_end(void *self, const struct pt_agent_walk *walk, bool whole);
uint64_t pt_interpreter_listen(void *self, struct pt_agent_outbox *outbox);
void pt_interpreter_message(void *self, struct pt_agent_thread *thread,
                            const struct pt_agent_message *message);
void pt_interpreter_glance(void *self, const struct pt_agent_glance *sample,
                           struct pt_agent_outbox *outbox);
