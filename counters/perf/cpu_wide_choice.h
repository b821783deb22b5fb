/* Decides when to sample on every CPU, which interrupts other processes too, and tells the filter
 * which processes are the target's. */
#pragma once

#include "counters/perf/thread_events.h"
#include "counters/threads/thread_list.h"

struct pt_cpu_wide_choice {
    /* The caller sets these. */
    enum pt_cpu_wide_mode mode;
    struct pt_thread_list *thread_list;
    struct pt_perf_events *events;

    bool is_possible;     /* for the present counters */
    bool lacks_side_band; /* this kernel does not let the filter write it */
    uint64_t rate;        /* samples a second from one busy CPU */
    bool told;

    /* From the first birth of the present second. */
    uint64_t since;
    uint64_t births, exits, samples;

    uint64_t needed_at;
    uint32_t repeats; /* of the latest change, that are still due */
};

/* Tells @demand what is possible and wanted for the counters that are about to be opened. */
void pt_cpu_wide_choice_plan(struct pt_cpu_wide_choice *choice, struct pt_demand *demand);

/* For an arrangement with no events on threads. False if @demand must be arranged anew. */
bool pt_cpu_wide_choice_attach(struct pt_cpu_wide_choice *choice, struct pt_demand *demand);

void pt_cpu_wide_choice_observe(struct pt_cpu_wide_choice *choice, const struct pt_event *event);

/* Whether a change may be due soon, so that the rings should be drained often. */
bool pt_cpu_wide_choice_is_pending(const struct pt_cpu_wide_choice *choice, uint64_t started_at);

/* After a drain: changes over, if the target's threads have come to be short or ceased to. */
void pt_cpu_wide_choice_update(struct pt_cpu_wide_choice *choice);

/* Brings the filter into line with the thread list, and returns whether it lacked a process. */
bool pt_cpu_wide_choice_follow(struct pt_cpu_wide_choice *choice);
