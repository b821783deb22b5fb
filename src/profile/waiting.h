/* Queries about what threads did when they were not working. */
#pragma once

#include "src/profile/summary.h"

#define PT_WALL_METRIC "wall"
#define PT_RUN_QUEUE_METRIC "run-queue"
#define PT_OFF_CPU_METRIC "off-cpu"
#define PT_IDLENESS_METRIC "idleness"
#define PT_LOCK_WAIT_METRIC "lock-wait"
#define PT_LOCK_BLAME_METRIC "lock-blame"

#define PT_HISTORY_BUCKETS 32

/* A thread's time in each state: in all, and in equal stretches of the filter's range. */
struct pt_history {
    uint64_t total[PT_THREAD_STATES];
    float buckets[PT_HISTORY_BUCKETS][PT_THREAD_STATES];
};

/* An entry for each of the profile's threads, by id. The caller frees the array. */
struct pt_history *pt_history_measure(const struct pt_profile *profile,
                                      const struct pt_filter *filter);

/* The state with the most time in buckets @first up to but not including @end; unknown if none. */
enum pt_thread_state pt_history_main_state(const struct pt_history *history, int first, int end);

/* How many CPUs the target may use: as last measured, else as at the start; 0 if unknown. */
double pt_profile_usable_cpus(const struct pt_profile *profile);

/* Where the usable cores' time went, in cores. All but spinning add up to usable. */
struct pt_core_use {
    double usable;
    double work;
    double idleness;
    double queued; /* cores that runnable threads wanted, and other programs had */
    double io;     /* cores that threads which did some work could have used, but for I/O */
    double unused;
    double spinning; /* CPU time that was no work */
};

/* @idleness is that metric's sum under @filter. */
void pt_core_use_measure(const struct pt_profile *profile, const struct pt_filter *filter,
                         uint64_t idleness, struct pt_core_use *use);
