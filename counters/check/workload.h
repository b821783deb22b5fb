/* Workloads with known answers: two functions take turns, each far shorter than a sampling period.
 */
#pragma once

#include "counters/check/loops.h"
#include "src/base/error.h"

/* What a workload's events are known for. */
enum pt_quantity {
    PT_QUANTITY_CYCLES, /* known as nanoseconds */
    PT_QUANTITY_INSTRUCTIONS,
    PT_QUANTITY_BRANCHES,
    PT_QUANTITY_MISPREDICTIONS,
    PT_QUANTITY_LOADS,
    PT_QUANTITY_STORES,
    PT_QUANTITY_FAR_LOADS, /* of lines that are in no cache, on pages that are in no TLB */
    PT_QUANTITIES
};

#define PT_WORKLOAD_PARTS 2

/* The names of the functions, as a profile has them. */
#define PT_WORKLOAD_FUNCTIONS ((const char *[]){"pt_workload_part_one", "pt_workload_part_two"})

struct pt_workload_part {
    const char *name;
    pt_loop *loop;
    uint64_t mask;
    uint64_t steps; /* of a turn, on average */
    double per_step[PT_QUANTITIES];
};

struct pt_workload_kind {
    struct pt_workload_part parts[PT_WORKLOAD_PARTS];
    bool needs_memory; /* for the first part, whose mask then follows from the size of the caches */
};

extern const struct pt_workload_kind pt_workload_ipc, pt_workload_branches, pt_workload_memory;

/* What each part has done. */
struct pt_workload_answer {
    double amounts[PT_WORKLOAD_PARTS][PT_QUANTITIES];
};

struct pt_workload;
typedef struct pt_workload pt_workload;

/* Forks a process that gets ready, and waits. The caller destroys *workload, which ends it. */
struct pt_error *pt_workload_create(const struct pt_workload_kind *kind,
                                    struct pt_workload **workload);
void pt_workload_destroy(struct pt_workload *workload); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_workload, pt_workload_destroy)

uint32_t pt_workload_pid(const struct pt_workload *workload);

/* It now works for about half a second of CPU time, and exits. */
void pt_workload_release(struct pt_workload *workload);

/* Waits for it to end. */
struct pt_error *pt_workload_finish(struct pt_workload *workload,
                                    struct pt_workload_answer *answer);
