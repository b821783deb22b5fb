/* Takes a snapshot of a thread that runs on, some time after its stack was copied. */
#pragma once

#include "agents/go/snapshot.h"
#include "agents/lib/memory.h"

/* So much of the top of the system stack is the second copy, to compare with the sample's. */
#define PT_GO_COMPARED_SIZE 512

/* False unless @m is the thread that had @sp. There are no copies if it changed stacks meanwhile.
 */
bool pt_go_read_late(const struct pt_memory *memory, const struct pt_go_layout *layout, uint64_t m,
                     uint64_t sp, struct pt_go_snapshot *snapshot);

/* The m of the g at @address, if that is one. */
uint64_t pt_go_m_of(const struct pt_memory *memory, uint64_t address);
