/* What the kernel is asked for: a counter's encoding, plus all that its samples must carry. */
#pragma once

#include "counters/events/plan.h"

#define PT_ANY_CPU (-1)
#define PT_ANY_THREAD (-1)
#define PT_MAX_STACK_COPY 65528 /* a record's size has 16 bits */

/* A counter's totals over all threads and CPUs. */
struct pt_counter_totals {
    uint64_t enabled;
    uint64_t running;
    uint64_t count;
};

/* A counter that is being sampled, or read at its leader's samples. */
struct pt_active_counter {
    struct pt_counter *counter; /* its plan's */
    uint32_t number;
    uint64_t frequency; /* both are 0 if it is read */
    uint64_t period;
    uint64_t since;                   /* when it joined counters that were open; else 0 */
    struct pt_active_counter *leader; /* of its group, which is on the PMU together; or itself */
    bool has_followers;
    bool precision_raised; /* by us, and not on request */
    uint32_t first_layout; /* the decoder's; each further encoding has the next */

    struct pt_counter_totals retired; /* of descriptors that have been closed */
    struct pt_counter_totals reported;
    bool counted; /* its own value is emitted; counter_values.c keeps the next two */
    struct pt_counter_totals taken; /* what has gone into that value */
    uint64_t followed;              /* time enabled that has been set against CPU time */
    double recent_enabled;          /* these three fade with run time */
    double recent_running;
    double recent_count;
    bool evicted; /* it is pinned and once found no counter, so the kernel has ended it */
    bool silent;  /* it has had a hardware counter for long enough, and counted nothing */
    bool warned_of_starving;
    bool warned_of_silence;
    bool warned_of_throttling;
};

/* What all counters have in common. */
struct pt_request {
    uint64_t register_mask;
    uint32_t stack_size;
    bool whole_machine;
    bool inherit;
    bool context_switches;
    bool data_mappings;
    bool wake_per_sample;
    bool build_ids;         /* Linux 5.12 */
    bool lost_counts;       /* Linux 6.0 */
    bool inherits_readings; /* Linux 6.12: samples of inherited events can carry counts */
};

/* Counts nothing, starts disabled, and needs no privileges. */
struct perf_event_attr pt_dummy_event_attr(void);

struct perf_event_attr pt_event_attr(const struct pt_request *request,
                                     const struct pt_active_counter *active,
                                     const struct pt_encoding *encoding);

/* Makes @attr report threads, mappings and context switches as well. */
void pt_event_attr_add_side_band(const struct pt_request *request, struct perf_event_attr *attr);

/* Sets the fields of @request that say what this kernel can do. */
void pt_request_probe_kernel(struct pt_request *request);

/* perf_event_open: a descriptor, or -1 and errno. */
int pt_perf_event_open(const struct perf_event_attr *attr, int tid, int cpu, int leader_fd);

/* Opens and closes: 0, or the errno. */
int pt_perf_event_try(const struct perf_event_attr *attr, int tid, int cpu);

/* The encoding of @counter that works on @cpu, or NULL. */
struct pt_encoding *pt_encoding_on_cpu(const struct pt_counter *counter, uint32_t cpu);

/* What kind of event a counter is. */
const struct perf_event_attr *pt_active_counter_selector(const struct pt_active_counter *active);
bool pt_active_counter_is_clock(const struct pt_active_counter *active);
bool pt_active_counter_is_hardware(const struct pt_active_counter *active);

/* In a group with :S, the leader's samples read the others, which take none of their own. */
static inline bool pt_active_counter_is_read(const struct pt_active_counter *active)
{
    return active->leader != active && active->leader->counter->reads_group;
}

static inline bool pt_active_counter_reads_group(const struct pt_active_counter *active)
{
    return active->has_followers && active->counter->reads_group;
}
