/* What level 3 remembers of a thread: its sites' stacks, and where it has lately been running. */
#pragma once

#include <glib.h>

#include "agents/pthread/preload/report.h"
#include "src/base/agent.h"

#define PT_PARTY_SAMPLES 128

struct pt_lock_thread_sample {
    uint64_t time;
    uint32_t run_time;
    uint32_t delay; /* for which it was preempted since the previous one */
    pt_agent_context_id context;
};

struct pt_lock_thread {
    struct pt_agent_thread *thread;
    uint64_t start_time;

    bool waiting;
    pt_agent_context_id wait_context;
    uint64_t wait_start;
    uint64_t counted_until; /* its `lock-wait` has been given up to here */
    struct pt_timed_lock
        *contest; /* that it waits in, if it waits for something that can be held */
    GList link;   /* in that one's queue */

    struct {
        uint64_t key;
        pt_agent_context_id context;
    } sites[1 << PT_LOCK_SITE_BITS];
    struct pt_lock_thread_sample samples[PT_PARTY_SAMPLES]; /* a ring */
    uint64_t sample_count;
    uint64_t preempted_at; /* or 0 */
    uint64_t delay;        /* for the next sample */
};

/* Within message(): the stack of @site, from this message, or else what the earlier ones have in
 * common. Without any it is the site's own frame, marked as truncated. */
pt_agent_context_id pt_lock_thread_locate(struct pt_lock_thread *party, struct pt_agent_host *host,
                                          const struct pt_lock_site *site);

/* Likewise for a release, but with the holder's frame put back if a tail call has removed it. */
pt_agent_context_id pt_lock_thread_locate_hold(struct pt_lock_thread *party,
                                               struct pt_agent_host *host,
                                               const struct pt_lock_report *release);

void pt_lock_thread_switch(struct pt_lock_thread *party, enum pt_agent_thread_event event,
                           uint64_t time);
void pt_lock_thread_add_sample(struct pt_lock_thread *party, const struct pt_agent_sample *sample);

/* The sample that is @age places before the latest, if it is kept and was taken after @since. */
const struct pt_lock_thread_sample *pt_lock_thread_sample(const struct pt_lock_thread *party,
                                                          uint32_t age, uint64_t since);

/* The part of a hold from @since on that such a sample stands for. */
uint64_t pt_lock_thread_sample_weight(const struct pt_lock_thread_sample *sample, uint64_t since);
