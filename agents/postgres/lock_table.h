/* Reads the table of heavyweight locks in PostgreSQL's shared memory. */
#pragma once

#include "agents/lib/memory.h"

/* The address of a PGPROC that holds what the one at @proc waits for; or 0. */
uint64_t pt_postgres_find_holder(const struct pt_memory *memory, uint64_t proc);
