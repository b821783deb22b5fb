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
    /* Nothing new is refused, so a follower gets every name. */
    bool takes_all;
    /* No screen shows the profile, so compaction leaves no notes. */
    bool unseen;
    /* Unless 0, rows that are older than this go, and then what only they needed. Nothing is merged
     * or folded, so the first three only say when it is worth looking. */
    uint64_t window;
};

#define PT_LIVE_BOUNDS                                                                             \
    ((struct pt_bounds){700000, 500000, 4096, 190000, 4096, .text_bytes = 24 << 20})
/* What a recorder has written stays only for its summary, and in case the file is destroyed. */
#define PT_RECORDING_BOUNDS                                                                        \
    ((struct pt_bounds){200000, 100000, 4096, 96000, .takes_all = true, .unseen = true})
#define PT_WINDOW_BOUNDS(length)                                                                   \
    ((struct pt_bounds){100000, 1, 4096, 2000000, 4096, 256 << 20, .unseen = true,                 \
                        .window = (length)})

/* NULL lifts them. */
void pt_profile_set_bounds(struct pt_profile *profile, const struct pt_bounds *bounds);

/* Whether its new samples go to a file, now or on demand, and so must have whole stacks. */
bool pt_profile_is_recorded(const struct pt_profile *profile);

/* Copies the profile as it grows, and so must see each row before a compaction changes it. Both
 * functions are called with the profile's lock. */
struct pt_follower {
    bool (*catch_up)(void *user); /* false puts the compaction off */
    /* @renumbered has a bit for each table whose rows have all got new ids. */
    void (*compacted)(void *user, uint32_t renumbered);
    void *user;
};

/* There is one at most. NULL removes it. */
void pt_profile_set_follower(struct pt_profile *profile, const struct pt_follower *follower);

/* The ids, as uint32_t, that compaction has freed in @table, and that no new row has taken yet. */
const GArray *pt_profile_spare_ids(const struct pt_profile *profile, enum pt_table table);

/* The writer will not use this row again, so its id may go to another. A process comes after its
 * threads. */
void pt_profile_release_thread(struct pt_profile *profile, uint32_t thread);
void pt_profile_release_process(struct pt_profile *profile, uint32_t process);
/* The same for one from pt_profile_add_location, which stays while a context has it. */
void pt_profile_release_location(struct pt_profile *profile, uint32_t location);

/* The id of @function is to stay its own, even once no location has it. */
void pt_profile_keep_function(struct pt_profile *profile, uint32_t function);

/* Frees the texts that no row has had for a while. Call it where no old pointer to one is held. */
void pt_profile_free_unused_texts(struct pt_profile *profile);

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

/* The id of @context after the latest compaction, which @renumbering is of. If it was not kept, it
 * is made again, and pt_renumber knows of that from then on. PT_NONE if there was no such context.
 */
uint32_t pt_profile_restore_context(struct pt_profile *profile, struct pt_renumbering *renumbering,
                                    uint32_t context);

/* Likewise, but slower, for a context from before any earlier compaction. */
uint32_t pt_profile_rebuild_context(struct pt_profile *profile,
                                    const struct pt_renumbering *renumbering, uint32_t context);

/* @context with "[folded]" below it. */
uint32_t pt_profile_folded_context(struct pt_profile *profile, uint32_t context);
