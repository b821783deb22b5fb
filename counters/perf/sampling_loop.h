/* Drains the rings, and polls the threads and counters. Calls come from one thread at a time. */
#pragma once

#include "counters/perf/busy_time.h"
#include "counters/perf/counter_values.h"
#include "counters/perf/cpu_wide_choice.h"
#include "counters/perf/drain_timer.h"
#include "counters/perf/lost_mappings.h"
#include "counters/perf/sampler.h"
#include "counters/perf/source_output.h"
#include "counters/perf/switches.h"
#include "counters/perf/thread_selection.h"
#include "counters/threads/cpu_time.h"

struct pt_sampling_loop {
    struct pt_source_output output;
    struct pt_request request;
    struct pt_arrangement arrangement;
    GPtrArray *counters; /* the caller's */
    GArray *cpus;
    const struct pt_active_counter *timekeeper; /* the one whose samples carry run time, or NULL */

    struct pt_overflow_program program;
    struct pt_thread_list thread_list;
    struct pt_perf_events events;
    struct pt_thread_selection selection;
    struct pt_cpu_wide_choice cpu_wide;
    GArray *lost_mappings;
    struct pt_cpu_meter meter;
    struct pt_count_interval uncounted;
    bool tells_switches;
    struct pt_switches switches;
    GArray *busy_times; /* NULL unless the whole machine's switches are known */

    uint64_t steady_rate; /* samples a second from a busy CPU; 0 if they may come in bursts */
    struct pt_drain_timer drain_timer;
    uint64_t started_at;
    uint64_t highest_rate; /* that the kernel allowed then; 0 once its fall has been told of */
    uint64_t next_poll;
    uint64_t next_measurement;
    uint64_t next_count;
    uint32_t polls;
    bool data;  /* every sample's data is wanted */
    bool ended; /* the last target has gone */
    bool has_sampled;
    bool has_lost;
    uint32_t told_stack_size;
    bool told_of_late_threads;
    bool told_of_program;
};

/* @epoll_fd is woken when there is much to read. */
void pt_sampling_loop_init(struct pt_sampling_loop *loop, const struct pt_sampler_options *options,
                           int epoll_fd);
void pt_sampling_loop_deinit(struct pt_sampling_loop *loop);

/* For PT_TARGET_CGROUP, before anything else. */
struct pt_error *pt_sampling_loop_open_cgroup(struct pt_sampling_loop *loop, const char *folder);

/* Closes whatever is open, and samples @counters instead. They must outlive their use. */
struct pt_error *pt_sampling_loop_open(struct pt_sampling_loop *loop, GPtrArray *counters);

/* How many milliseconds may pass before the next advance, if no ring fills. */
int pt_sampling_loop_timeout(const struct pt_sampling_loop *loop);

/* After each advance: for how many milliseconds the rings need not be watched. Often 0. */
int pt_sampling_loop_drain_delay(struct pt_sampling_loop *loop);

void pt_sampling_loop_drain(struct pt_sampling_loop *loop);

/* Drains the rings, does the polls that are due, and moves the output's horizon on. */
struct pt_error *pt_sampling_loop_advance(struct pt_sampling_loop *loop);

/* Emits the last samples and times, and closes everything. */
void pt_sampling_loop_finish(struct pt_sampling_loop *loop);
