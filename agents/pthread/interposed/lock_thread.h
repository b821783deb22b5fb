/* A thread's reports from the preloaded library: finds their stacks, and passes them on. */
#pragma once

#include "agents/lib/locks/blame_exact.h"
#include "agents/pthread/level.h"
#include "agents/pthread/preload/report.h"

struct pt_lock_thread {
    struct pt_exact_thread blame; /* first, so that either can be cast to the other */
    struct pt_pthread *agent;
    struct pt_agent_host *host;
    struct pt_blame_exact *locks; /* its process's */
    uint64_t start_time;
    struct {
        uint64_t key;
        pt_agent_context_id context;
    } sites[1 << PT_LOCK_SITE_BITS];
};

/* Within message(). False if @message is no report. */
bool pt_lock_thread_take_report(struct pt_lock_thread *thread,
                                const struct pt_agent_message *message, uint64_t time);

/* Ends the wait that @thread is in, if there is one. */
void pt_lock_thread_end_wait(struct pt_lock_thread *thread, bool acquired, uint64_t time);
