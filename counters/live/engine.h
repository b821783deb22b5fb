/* Joins the taps, the census and the meters. Calls come from one thread at a time. */
#pragma once

#include "counters/live/busy_time.h"
#include "counters/live/count.h"
#include "counters/live/cover.h"
#include "counters/live/cpu_time.h"
#include "counters/live/doubt.h"
#include "counters/live/emit.h"
#include "counters/live/nap.h"

struct pt_engine {
    struct pt_outlet outlet;
    struct pt_request request;
    struct pt_arrangement arrangement;
    GPtrArray *channels; /* the caller's */
    GArray *cpus;
    const struct pt_channel *timekeeper; /* the one whose samples carry run time, or NULL */

    struct pt_deep_program program;
    struct pt_census census;
    struct pt_taps taps;
    struct pt_cover cover;
    struct pt_doubt doubt;
    struct pt_cpu_meter meter;
    struct pt_count_interval uncounted;
    struct pt_busy_time *busy; /* NULL unless the whole machine's switches are known */

    uint64_t steady_rate; /* samples a second from a busy CPU; 0 if they may come in bursts */
    struct pt_nap nap;
    uint64_t started_at;
    uint64_t highest_rate; /* that the kernel allowed then; 0 once its fall has been told of */
    uint64_t next_poll;
    uint64_t next_measurement;
    uint64_t next_count;
    uint32_t polls;
    bool ended; /* the last target has gone */
    bool has_sampled;
    bool has_lost;
    uint32_t told_stack_size;
    bool told_of_latecomers;
    bool told_of_program;
};

/* @epoll_fd is woken when there is much to read. */
void pt_engine_init(struct pt_engine *engine, const struct pt_sampler_options *options,
                    int epoll_fd);
void pt_engine_deinit(struct pt_engine *engine);

/* Closes whatever is open, and samples @channels instead. They must outlive their use. */
struct pt_error *pt_engine_open(struct pt_engine *engine, GPtrArray *channels);

/* How many milliseconds may pass before the next advance, if no ring fills. */
int pt_engine_patience(const struct pt_engine *engine);

/* After each advance: for how many milliseconds the rings need not be watched. Often 0. */
int pt_engine_nap(struct pt_engine *engine);

/* Drains the rings, does the chores that are due, and moves the outlet's horizon on. */
struct pt_error *pt_engine_advance(struct pt_engine *engine);

/* Emits the last samples and times, and closes everything. */
void pt_engine_finish(struct pt_engine *engine);
