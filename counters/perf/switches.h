/* Joins the BPF program's switches and wake-ups to the sampler's threads, where it can be loaded.
 */
#pragma once

#include "counters/perf/scheduler/tracer.h"
#include "counters/threads/thread_list.h"

/* All functions do nothing while it is zeros. */
struct pt_switches {
    struct pt_scheduler_tracer *tracer;
    struct pt_thread_list *thread_list;
    uint64_t launched_at; /* the exec of a launched command, or 0 */
    bool has_lost;        /* the caller resets it */
};

/* True if perf's own switch records are still needed. @epoll_fd is woken when a ring fills. */
bool pt_switches_init(struct pt_switches *switches, struct pt_thread_list *thread_list,
                      int epoll_fd);
void pt_switches_deinit(struct pt_switches *switches);

/* Follows the processes that were found in /proc since the last call, and no longer those that have
 * left. */
void pt_switches_follow(struct pt_switches *switches);

/* Emits to the list's sink. Drain perf's rings first, for their births and execs. */
void pt_switches_drain(struct pt_switches *switches);

/* To poll while the epoll set is left unwatched; or -1. */
int pt_switches_fd(const struct pt_switches *switches);
