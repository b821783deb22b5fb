/* A runtime keeps its threads' ids as its own PID namespace has them. This finds ours. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Set the first, and leave the rest zero. */
struct pt_own_tids {
    uint32_t pid;
    GHashTable *known; /* an own id to ours, or to 0 */
    uint64_t known_since;
};

void pt_own_tids_clear(struct pt_own_tids *tids);

/* 0 if the process has no such thread. */
uint32_t pt_own_tids_find(struct pt_own_tids *tids, uint32_t own_tid, uint64_t now);
