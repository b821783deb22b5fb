/* Level 3's state, and what the library's reports do to it. For this folder only. */
#pragma once

#include "agents/lib/locks/blame_exact.h"
#include "agents/lib/locks/metrics.h"
#include "agents/pthread/level.h"

struct pt_interposed_process {
    struct pt_agent_process *shown;
    GHashTable *parties;  /* by thread id */
    GHashTable *contests; /* by address */
    bool loaded;          /* has the library */
    uint64_t threaded_at; /* when it got a second thread, or 0 */
};

struct pt_interposed {
    struct pt_pthread *core;
    struct pt_agent_host *host;
    struct pt_lock_books books;
    GHashTable *processes; /* a set */
    bool any_loaded;
    struct pt_lock_names *names;
    uint64_t time; /* never goes back, whatever a target claims */
    uint64_t next_review;
};

static inline struct pt_lock_thread *party_of(const struct pt_agent_thread *thread)
{
    return thread->tid ? *pt_pthread_thread_slot(thread) : NULL;
}

static inline struct pt_interposed_process *process_of(const struct pt_agent_process *process)
{
    return *pt_pthread_process_slot(process);
}

static inline uint64_t advance(struct pt_interposed *level, uint64_t time)
{
    return level->time = MAX(level->time, time);
}

/* The level's message(). */
void pt_interposed_take_report(void *self, struct pt_agent_thread *thread,
                               const struct pt_agent_message *posted);

/* Ends the wait that @party is in, if there is one. */
void pt_interposed_end_wait(struct pt_interposed *level, struct pt_lock_thread *party,
                            bool acquired);
