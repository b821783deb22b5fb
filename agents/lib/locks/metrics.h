/* The metrics `lock-wait` and `lock-blame`, and the names of locks, for both rules of blame. */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

/* A fact that is set while BPF follows every wait on a futex, so that polls need not count them. */
#define PT_TRACED_FUTEXES_FACT "futex-waits"

#define PT_MAX_NAMED_LOCKS 100000 /* a program may make new ones for ever */

struct pt_lock_metrics {
    struct pt_agent_host *host;
    pt_agent_metric_id wait;
    pt_agent_metric_id blame;
    pt_agent_context_id unknown_holder;
    GHashTable *named; /* a set of addresses */
    bool is_marked;
};

/* Call it within an agent's start(). */
void pt_lock_metrics_init(struct pt_lock_metrics *metrics, struct pt_agent_host *host);
void pt_lock_metrics_deinit(struct pt_lock_metrics *metrics);

/* Past the limit, an address that has not been named before gets 0, and a warning is given. */
pt_agent_datum_id pt_lock_metrics_name(struct pt_lock_metrics *metrics,
                                       const struct pt_agent_process *process, uint64_t address,
                                       const char *kind);

/* Has `lock-blame` shown as an estimate. */
void pt_lock_metrics_mark_estimate(struct pt_lock_metrics *metrics);
