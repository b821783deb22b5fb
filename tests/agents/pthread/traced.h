/* Profiling a workload at level 2. Results belong to the current test. */
#pragma once

#include <stdint.h>

#include "tests/support/folded.h"

#define RECORDING scratch("out.prof")

struct child *start_workload(const char *const *argv);

/* Starts recording with @option, which is "-p" or "-t", and waits until the kernel follows @target.
 * Skips the test without privileges. */
struct child *attach(const char *option, const struct child *target);

/* The id of the BPF map of followed threads that @recorder holds, or 0. */
uint32_t map_of_threads(const struct child *recorder);

/* Attaches to the workload, lets it go, and waits for the end of both. Gives what it printed. */
const char *record_workload(const char *const *argv);

/* The number after @name at the start of a line of @output. */
double measured(const char *output, const char *name);

/* The total of @metric for the lock with @name, or 0. */
double lock_total(const char *name, const char *metric);

/* The same from the text of a JSON report. */
double lock_total_in(const char *json, const char *name, const char *metric);

/* That all of @waited is there, within a tenth, as wait and as blame, and that stacks which match
 * @culprit have nine tenths of the blame. */
void check_blame(double waited, const char *culprit);
