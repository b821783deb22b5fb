/* Output names for runs with one profiler per rank or host. */
#pragma once

#include "src/profile/profile.h"

/* The rank that Open MPI, MPICH, PMIx or Slurm gave this process; or PT_NONE. */
uint32_t pt_launcher_rank(void);

/* Replaces %r (rank), %h (host), %p (@pid) and %% in @pattern. Fails, as wrong usage, on any other
 * % and on %r without a rank. The caller frees *ret. */
struct pt_error *pt_output_name_expand(const char *pattern, uint32_t pid, char **ret);

/* @path with the first number from *next on that gives an unused name, such as "run-2.prof" for
 * "run.prof". Sets *next behind it. The caller frees it. */
char *pt_output_name_unused(const char *path, uint32_t *next);
