/* Which machine the model plays. The environment says so when the program starts:
 *
 *   PMU_MODEL=CPU                   a name from model_cpus; without it the real PMU shows
 *   PMU_MODEL_WATCHDOG=1            the NMI watchdog holds a counter
 *   PMU_MODEL_SMT=1                 each core has two threads
 *   PMU_MODEL_UNCORE=1              there are the PMUs of uncore.h too
 *   PMU_MODEL_KERNEL=6.1.0          uname's release, and what such a kernel refuses
 *   PMU_MODEL_KERNEL_VERSION=TEXT   uname's version
 *   PMU_MODEL_AS_FAULTS=EVENT,...   these count page faults; all others count nanoseconds
 *   PMU_MODEL_RATES=EVENT=2.5,...   these count so many per nanosecond or fault, instead of 1
 *   PMU_MODEL_CODE=0x1000-0x2000    the addresses of some code in the target
 *   PMU_MODEL_CODE_RATES=...        the rates while that code runs. It is taken to fill half of an
 *                                   interval if it runs at just one end
 *   PMU_MODEL_SILENT=EVENT,...      these open and run, but never count
 *   PMU_MODEL_SWAP=EVENT,EVENT      each counts what the other should
 *   PMU_MODEL_LOG=FILE              gets a line for each event that is opened
 *
 * An EVENT is a meaning from the CPU's tables, such as llc-miss, or the name of a generic hardware
 * event. Except in a swap it may also be a glob of meanings, or "misses" for all misses and walks.
 */
#pragma once

#include "tests/model/cpu.h"

/* A change holds for the events that are opened after it. The lists are never NULL. */
extern struct model_settings {
    const struct model_cpu *cpu; /* or NULL */
    bool watchdog;
    bool smt;
    bool uncore;
    char *kernel; /* or NULL, as are the next two */
    char *kernel_version;
    char *log;
    char **as_faults;
    char **rates;
    uint64_t code_start;
    uint64_t code_end;
    char **code_rates;
    char **silent;
    char **swap;
} model_settings;

/* Replaces the settings, while no event is open. Ends the program if one makes no sense. */
void model_configure(const char *const *environment);

bool model_kernel_is_before(unsigned major, unsigned minor);

/* Whether one of the @events names what has that @meaning on @pmu. */
bool model_is_among(char *const *events, const struct model_pmu *pmu, const char *meaning);
double model_rate_of(const struct model_pmu *pmu, const char *meaning);
double model_rate_in_code(const struct model_pmu *pmu, const char *meaning);
const char *model_swapped(const struct model_pmu *pmu, const char *meaning);
