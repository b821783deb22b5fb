/* Fills in perf_event_attr: a counter's encoding, plus all that its samples must carry. */
#pragma once

#include "counters/events/perf_event_open.h"
#include "counters/perf/active_counters.h"

#define PT_MAX_STACK_COPY 65528 /* a record's size has 16 bits */

/* What all counters have in common. */
struct pt_request {
    uint64_t register_mask;
    uint32_t stack_size;
    bool whole_machine; /* events are bound to CPUs, and to no thread */
    bool in_cgroup;     /* and run only while this group does: */
    int cgroup_fd;
    bool counting; /* no event takes samples */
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

/* The encoding of @counter that works on @cpu, or NULL. */
struct pt_encoding *pt_encoding_on_cpu(const struct pt_counter *counter, uint32_t cpu);
