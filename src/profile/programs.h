/* Threads summed by process, and processes by program: those that have one name. */
#pragma once

#include "src/profile/rows.h"

/* For each process, the first one of its program, whose id stands for the program. The caller frees
 * it. */
uint32_t *pt_programs_of_processes(const struct pt_profile *profile);

/* Both sum @threads, which are from pt_rows_of_threads. Each row's id is that of a process. */
struct pt_rows *pt_rows_of_processes(const struct pt_profile *profile,
                                     const struct pt_rows *threads);
struct pt_rows *pt_rows_of_programs(const struct pt_profile *profile,
                                    const struct pt_rows *threads);

/* A process of the program that has most of the first event in @threads. Without any, the first
 * that is not known to only start others. The profile has at least one process. */
uint32_t pt_working_process(const struct pt_profile *profile, const struct pt_rows *threads);

/* The command line of the process @id, with @ellipsis for the words that most other processes of
 * its program have too; all of it, if that leaves nothing. The caller frees it. */
char *pt_process_brief_command(const struct pt_profile *profile, uint32_t id, const char *ellipsis);
