/* Queries about branch records. Figures count the records that samples carried, which are a small
 * part of all branches: their ratios hold for the program, and their sizes do not. */
#pragma once

#include <math.h>

#include "src/profile/query.h"

struct pt_branch_counts {
    uint64_t taken;
    uint64_t judged; /* those taken of which the CPU said whether it had predicted them */
    uint64_t mispredicted;
    uint64_t timed;  /* those taken of which it gave the cycles */
    uint64_t cycles; /* since the record before, which as a rule is the time of a block */
    /* Of the blocks whose start is known: those that ran this instruction, and that ended at it. */
    uint64_t runs;
    uint64_t exits;
};

/* Adds all but the runs and exits. */
void pt_branch_counts_add(struct pt_branch_counts *sum, const struct pt_branch_counts *counts);

/* A branch to one target. Or else a block: code that ran from one branch's target, which is .from,
 * straight up to the next branch that was taken, .to. A block has no runs or exits. */
struct pt_branch_row {
    uint32_t from; /* both are locations */
    uint32_t to;
    struct pt_branch_counts counts;
};

/* A snapshot, which needs neither the profile nor its lock once it is made. */
struct pt_branches {
    struct pt_branch_row *branches; /* by mispredictions, then by times taken */
    uint32_t branch_count;
    struct pt_branch_row *blocks; /* by cycles, then by times taken */
    uint32_t block_count;
    struct pt_branch_counts total;
    uint64_t block_cycles; /* of all blocks */
    GArray *points;        /* for pt_branches_at */
};

typedef struct pt_branches pt_branches;

static inline bool pt_profile_has_branches(const struct pt_profile *profile)
{
    return pt_profile_log_position(profile, PT_LOG_BRANCHES) > 0;
}

struct pt_branches *pt_branches_create(const struct pt_profile *profile,
                                       const struct pt_filter *filter);
void pt_branches_destroy(struct pt_branches *branches); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_branches, pt_branches_destroy)

/* The figures of the instruction at @address of @image, over all its targets. */
struct pt_branch_counts pt_branches_at(const struct pt_branches *branches, uint32_t image,
                                       uint64_t address);

/* The innermost frame at @location. */
const struct pt_frame *pt_branch_frame(const struct pt_profile *profile, uint32_t location);

/* Whether @row ends in its own function, or in code of its own module that has no name. */
bool pt_branch_stays_inside(const struct pt_profile *profile, const struct pt_branch_row *row);

/* In hexadecimal; "" for a marker such as [folded], which has none. The caller frees it. */
char *pt_branch_address(const struct pt_profile *profile, uint32_t location);

/* "sort.c:12", or else the address. The caller frees it. */
char *pt_branch_place(const struct pt_profile *profile, uint32_t location);

/* These three are NAN where the CPU does not tell. */

static inline double pt_branch_miss_share(const struct pt_branch_counts *counts)
{
    return counts->judged ? (double)counts->mispredicted / (double)counts->judged : NAN;
}

static inline double pt_branch_taken_share(const struct pt_branch_counts *counts)
{
    return counts->exits ? (double)counts->exits / (double)counts->runs : NAN;
}

static inline double pt_branch_mean_cycles(const struct pt_branch_counts *counts)
{
    return counts->timed ? (double)counts->cycles / (double)counts->timed : NAN;
}
