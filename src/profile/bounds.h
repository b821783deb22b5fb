/* Keeps a profile that grows for weeks within a fixed size. What is given up goes to rows that say
 * so, and every metric's total stays exact. */
#pragma once

#include "src/profile/profile.h"

struct pt_bounds {
    /* Past one of these three, pt_profile_compact makes room. */
    uint32_t contexts;
    uint32_t merged_rows; /* that pt_profile_fold has merged, but for readings */
    uint32_t ended_threads;
    /* Past one of these, what is new becomes "[too many]". Metrics are exempt, and code,
     * fields and accesses are left out. Compaction keeps accesses to a quarter of their bound. */
    uint32_t names; /* locations, functions, data, fields and accesses, each */
    uint32_t notes;
    size_t text_bytes;
};

#define PT_LIVE_BOUNDS ((struct pt_bounds){700000, 500000, 4096, 190000, 4096, 24 << 20})

/* NULL lifts them. Set them only while nothing depends on ids for good, as a recorder does. */
void pt_profile_set_bounds(struct pt_profile *profile, const struct pt_bounds *bounds);

/* The writer will not use this row again, so its id may go to another. A process comes after its
 * threads. */
void pt_profile_release_thread(struct pt_profile *profile, uint32_t thread);
void pt_profile_release_process(struct pt_profile *profile, uint32_t process);

/* Tells what became of the contexts from before a compaction. Free it with g_free. */
struct pt_renumbering;

/* Does what the bounds ask for. The samples of the threads that ended longest ago go to one thread,
 * cold accesses lose their cache lines, and the middle of cold stacks becomes "[folded]". Accesses
 * may get new ids, and if it returns other than NULL every context has one, so only the profile's
 * one writer may call it. */
struct pt_renumbering *pt_profile_compact(struct pt_profile *profile);

/* The id after that compaction of @context, or of its nearest caller that was kept; *folded is set
 * in that case, and otherwise left alone. PT_NONE if there was no such context. */
uint32_t pt_renumber(const struct pt_renumbering *renumbering, uint32_t context, bool *folded);

/* @context with "[folded]" below it. */
uint32_t pt_profile_folded_context(struct pt_profile *profile, uint32_t context);
