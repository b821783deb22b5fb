/* Sums the branch records of a tenth of a second into rows of PT_LOG_BRANCHES. A sample has up to
 * 64 records, and a row for each would outweigh the rest of the profile. */
#pragma once

#include "src/base/int_map.h"
#include "src/stack/walker.h"

/* A zeroed one is empty. Its rows hold ids of threads and contexts until they are flushed. */
struct pt_branch_tally {
    GArray *rows;              /* of struct pt_sample; NULL while there are none */
    struct pt_int_map indices; /* a row's hash to its index plus one */
    uint32_t records;
    uint64_t first_time;
    uint64_t last_time;
    uint64_t ticked_at;
};

/* Adds the records of the sample @event, right after its stack has been walked. */
void pt_branch_tally_add(struct pt_branch_tally *tally, const struct pt_target *target,
                         struct pt_walker *walker, struct pt_task *task, uint32_t metric,
                         const struct pt_event *event);

/* Appends the rows to @profile, whose lock it takes, and frees them. */
void pt_branch_tally_flush(struct pt_branch_tally *tally, struct pt_profile *profile);

/* For a live run: flushes a few times a second. True if the tally is empty afterwards. */
bool pt_branch_tally_tick(struct pt_branch_tally *tally, struct pt_profile *profile, uint64_t time);
