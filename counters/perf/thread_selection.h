/* Decides which threads get events: all where the limits allow it, or else the busy ones. */
#pragma once

#include "counters/perf/thread_events.h"
#include "counters/threads/thread_list.h"

struct pt_thread_selection {
    struct pt_thread_list *thread_list;
    struct pt_perf_events *events;
    size_t capacity;        /* threads with events of their own */
    uint32_t last_original; /* the threads up to this serial have inherited nothing */
    bool told_of_subset;
    bool told_of_refusal;
};

/* Covers the target from scratch, once the events have been started. Returns 0, or the errno
 * with which thread *refused_tid was refused. */
int pt_thread_selection_attach(struct pt_thread_selection *selection, int *refused_tid);

/* Closes the events of exited threads, and gives uncovered threads the room there is. With
 * @rebalance, idle threads also give way to busy ones. */
void pt_thread_selection_update(struct pt_thread_selection *selection, bool rebalance);
