/* The deadlocks in a profile, and the words for them. */
#pragma once

#include "src/profile/query.h"

/* A deadlock that lasts is written again after this long. */
#define PT_DEADLOCK_INTERVAL PT_SECOND

struct pt_deadlocked_wait {
    uint32_t thread;
    uint32_t context;
    uint32_t lock;   /* a datum; PT_DATUM_NONE if it waits for the holder to end */
    uint32_t holder; /* a thread, or PT_NONE if that is unknown */
    uint32_t holder_context;
};

struct pt_deadlock {
    uint64_t since; /* when it was first seen */
    /* Each wait's holder is then the next one's thread. Otherwise not all holders are known, but no
     * thread of the process can go on. */
    bool is_circle;
    uint32_t count;
    struct pt_deadlocked_wait waits[];
};

/* Those that last into @filter's range and have a thread that it takes, each a struct pt_deadlock.
 * The caller unrefs the array. */
GPtrArray *pt_deadlocks_find(const struct pt_profile *profile, const struct pt_filter *filter);

/* The caller frees each of these texts. */

/* "2 threads wait for each other" */
char *pt_deadlock_describe(const struct pt_deadlock *deadlock);

/* "reader 12 waits for table_lock, held by writer 13" */
char *pt_deadlock_describe_wait(const struct pt_profile *profile,
                                const struct pt_deadlocked_wait *wait);

/* The names of the functions in @context, from the outermost. With @own_code, the machinery at both
 * ends is left out, unless there is nothing else. The caller frees the array alone. */
const char **pt_deadlock_stack(const struct pt_profile *profile, uint32_t context, bool own_code);
