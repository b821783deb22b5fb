/* Adds up a stretch of one thread's life, and writes it as rows of `wall`, `run-queue`, `off-cpu`
 * and its states. Each row spans the whole stretch, so together they fill any part of it. */
#pragma once

#include "src/profile/samples.h"

/* A time for which a thread stays in one state. */
struct pt_spell {
    enum pt_thread_state state;
    uint64_t begin;
    uint64_t end;
    uint32_t context;      /* the root if it is unknown, and on a CPU */
    uint32_t label;        /* a location to stand in place of the state's marker; or 0 */
    struct pt_task *waker; /* the profiled thread that ended a block; or NULL */
};

/* Its stack, ending in what it waited for. Needs the profile's lock. */
uint32_t pt_spell_context(struct pt_profile *profile, const struct pt_spell *spell);

/* Where rows go. A metric may be PT_NONE. */
struct pt_time_destination {
    struct pt_profile *profile;
    uint32_t thread;
    uint32_t wall;
    uint32_t run_queue;
    uint32_t off_cpu;
};

/* Starts as zeros. */
struct pt_time_sums {
    uint64_t begin; /* equal to the end while it is empty */
    uint64_t end;
    GArray *parts;
    GArray *samples;
    uint32_t covered_samples; /* those that were taken before the end */
};

void pt_time_sums_clear(struct pt_time_sums *sums);

/* @spell begins where the previous one ended. */
void pt_time_sums_add(struct pt_time_sums *sums, const struct pt_spell *spell);

/* A sample of the spell that will be added next. */
void pt_time_sums_add_sample(struct pt_time_sums *sums, uint32_t context, uint64_t run_time);

/* The rest need the profile's lock. */

/* Appends the rows, and empties it. If there was no sample, time on a CPU goes to @last_context. */
void pt_time_sums_write(struct pt_time_sums *sums, const struct pt_time_destination *to,
                        uint32_t last_context);

void pt_time_sums_renumber(struct pt_time_sums *sums, uint32_t (*change)(void *, uint32_t),
                           void *user);

/* Has queries count @spell from its begin up to the present, until the second is called. */
void pt_time_show_ongoing(const struct pt_time_destination *to, const struct pt_spell *spell);
void pt_time_hide_ongoing(const struct pt_time_destination *to);
