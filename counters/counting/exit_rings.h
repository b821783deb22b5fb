/* Receives the counts that each thread leaves, as it ends, of the events that it inherited. */
#pragma once

#include "counters/counting/event_set.h"

struct pt_exit_count {
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint32_t counter;
    struct pt_counter_totals totals;
};

typedef void pt_exit_count_handler(void *context, const struct pt_exit_count *count);

/* The size of each ring, if @threads get them for @layout, whose slots must each have a CPU.
 * 0 if there can be none. */
size_t pt_exit_rings_size(const struct pt_event_layout *layout, size_t threads);

/* For @set, which is open on @tid with PT_EVENTS_REPORT_EXITS. The caller unrefs the array, which
 * has a ring for each slot, or none at all if they cannot be had. */
GPtrArray *pt_exit_rings_create(const struct pt_event_set *set, uint32_t tid, size_t size);

/* Hands over a count for each slot of each thread. False if some may have been lost. */
bool pt_exit_rings_drain(const GPtrArray *rings, const struct pt_event_layout *layout,
                         pt_exit_count_handler *handle, void *context);
