/* Runs prof-top on a modelled CPU. settings.h lists the settings. All that these functions return
 * belongs to the current test. */
#pragma once

#include "tests/support/check.h"
#include "tests/support/process.h"

#define MODELLED_CPUS                                                                              \
    ARGV("haswell", "skylake", "icelake", "sapphirerapids", "alderlake", "zen2", "zen4",           \
         "neoverse", "apple")

struct model_options {
    const char *const *settings; /* such as "PMU_MODEL_SMT=1"; or NULL */
    bool unprivileged;           /* then a target must be staged() */
    void (*setup)(void);         /* as in struct child_options */
};

/* @arguments are those after the program's name. Each start begins a new log. */
struct child *model_start(const char *cpu, const char *const *arguments,
                          const struct model_options *options /* or NULL */);
struct child *model_run(const char *cpu, const char *const *arguments,
                        const struct model_options *options);

/* A line for each event that the latest run opened, such as:
 *   meaning=llc-miss pmu=cpu type=0 config=0x3 source=task-clock precise=0 leader=cycles period=0
 *   frequency=997 inherit=1 reads=0 kernel=1 registers=user target=other cpu=0
 * A leader has leader=none, and a software event pmu=none. The source is what counts underneath:
 * task-clock, page-faults, or dummy if nothing does. The target is self, other or all. The
 * registers are none, user, or precise if a precise record's own are asked for as well. */
const char *model_log(void);

/* How many of those lines have all the @fields, such as "target=other meaning=cycles". */
unsigned model_log_count(const char *fields);

/* The values that @key has in those lines, each once, in order and with spaces between them. */
const char *model_log_values(const char *fields, const char *key);
