/* Finds locks that nothing names, by how threads treat a futex: several sleep on it with the value
 * that a taken lock has, and one that has slept wakes another. A flag has waiters and wakers apart,
 * and a counter changes its value. */
#pragma once

#include <glib.h>

#include "agents/pthread/futex/records.h"

/* The caller unrefs it. */
GHashTable *pt_contested_words_create(void);

enum pt_contest {
    PT_UNCONTESTED,
    PT_SHARED_BY_WAITERS, /* only a wake is missing */
    PT_CONTESTED_AS_LOCK,
};

/* For a wait that nothing else explains. Returns what its futex has shown so far. */
enum pt_contest pt_contested_words_wait(GHashTable *words, __u32 pid, __u32 tid,
                                        const struct pt_futex_call *call);

/* For the end of such a wait. */
void pt_contested_words_wake(GHashTable *words, __u32 pid, __u32 waker,
                             const struct pt_futex_call *call);
