/* Copies scattered parts of a running process in one system call, so that what is found there is
 * nearly of one moment. Which parts it needs, it learns from the reads of the times before. */
#pragma once

#include "agents/lib/memory.h"

#define PT_MOST_PIECES 64

/* A stretch within one page. */
struct pt_snapshot_piece {
    uint64_t start;
    uint16_t size;
    uint16_t rank;   /* how many other pieces were needed before it */
    uint16_t unused; /* for so many snapshots */
};

/* What to copy for one purpose, such as one thread's stack. It starts as zeros. */
struct pt_snapshot_plan {
    uint32_t count;
    struct pt_snapshot_piece pieces[PT_MOST_PIECES];
};

struct pt_memory_snapshot *pt_memory_snapshot_create(void);
void pt_memory_snapshot_destroy(struct pt_memory_snapshot *snapshot); /* NULL is fine */

/* Copies what @plan names, and then its first pieces again. The memory that it gives reads the
 * first copy. What that lacks is read from the process, and added to @plan, which it borrows. */
struct pt_memory pt_memory_snapshot_take(struct pt_memory_snapshot *snapshot, uint32_t pid,
                                         struct pt_snapshot_plan *plan);

/* Has that memory read the second copy from now on, wherever there is one. */
void pt_memory_snapshot_use_second_copy(struct pt_memory_snapshot *snapshot);

/* Whether some read so far had to go to the process, which a further snapshot could spare it. */
bool pt_memory_snapshot_lacked(const struct pt_memory_snapshot *snapshot);
