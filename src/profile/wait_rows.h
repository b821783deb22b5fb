/* The kinds of row in PT_LOG_WAITS. Recordings store them. Each function gives a row that lacks
 * only its thread. */
#pragma once

#include "src/base/clock.h"
#include "src/profile/samples.h"

#define PT_CRITICAL_PATH_METRIC "critical-path"
#define PT_TIME_EVENT_FACT "time-event" /* the one whose samples stand for running time */

/* An expectation is repeated this often while it holds. */
#define PT_EXPECTATION_INTERVAL PT_SECOND

/* Each may be PT_NONE. */
struct pt_wait_metrics {
    uint32_t path;
    uint32_t wall;
    uint32_t run_queue;
    uint32_t off_cpu;
};

struct pt_wait_metrics pt_wait_metrics_find(const struct pt_profile *profile);

/* Whether @id is one of the four, and only in the way of a table that an event or a ratio ranks. */
bool pt_wait_metric_is_aside(const struct pt_profile *profile, uint32_t id, uint32_t ranking);

enum pt_wait_row_kind {
    PT_WAIT_ROW_WAIT,        /* that no profiled thread ended */
    PT_WAIT_ROW_WAKE_UP,     /* by a profiled thread; or a birth */
    PT_WAIT_ROW_EXPECTATION, /* the thread still waits for a child, and this is its newest */
    PT_WAIT_ROW_EXCLUSION,   /* it blocks, and depends on its next waker only from here on */
    /* A piece of the path of the main thread .other_thread, which stands in for all earlier waits
     * and wake-ups. Its metric is `run-queue`, `off-cpu`, or `wall` for running. */
    PT_WAIT_ROW_SETTLED,
};

enum pt_wait_row_kind pt_wait_row_kind(const struct pt_wait_metrics *metrics,
                                       const struct pt_sample *row);

struct pt_wake_up {
    uint64_t time;
    uint64_t counted_from; /* the time, rounded down to a tick */
    uint32_t waker;        /* the thread that the path comes from */
    uint64_t left_at;      /* when it left that thread: earlier, if some between were left out */
};

struct pt_sample pt_row_of_wake_up(const struct pt_wait_metrics *metrics,
                                   const struct pt_wake_up *wake_up);
struct pt_wake_up pt_wake_up_of_row(const struct pt_sample *row);

struct pt_sample pt_row_of_wait(const struct pt_wait_metrics *metrics, bool queued,
                                uint32_t context, uint64_t begin, uint64_t end);

/* @counted_from is @time, rounded down to a tick. */
struct pt_sample pt_row_of_exclusion(const struct pt_wait_metrics *metrics, uint64_t time,
                                     uint64_t counted_from);

/* @context is not the root. */
struct pt_sample pt_row_of_expectation(const struct pt_wait_metrics *metrics, uint32_t context,
                                       uint64_t time, uint32_t child);

/* A settled piece without a value. It names a main @thread, unless that is PT_NONE. If it has a
 * @length, other threads cannot be followed back beyond its @time. */
struct pt_sample pt_row_of_main_thread(const struct pt_wait_metrics *metrics, uint32_t thread,
                                       uint64_t time, uint64_t length);
