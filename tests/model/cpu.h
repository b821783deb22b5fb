/* What a modelled CPU is made of. The facts are those of Linux 6.12's drivers. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Sets of counters. The general ones start at bit 0. */
#define GENERAL(count) ((UINT64_C(1) << (count)) - 1)
#define ALL_GENERAL GENERAL(32)
#define COUNTER(number) (UINT64_C(1) << (number))
#define FIXED(number) COUNTER(32 + (number))
#define METRIC(number) COUNTER(48 + (number))

/* What a generic event stands for. One without a row gives ENOENT. */
struct model_generic {
    uint32_t type;
    uint64_t config;
    uint64_t code;       /* 0 ends a table */
    const char *meaning; /* where a further register decides it; or NULL */
};

#define INVALID_CODE UINT64_MAX /* gives EINVAL */
#define CACHE_CONFIG(cache, operation, result)                                                     \
    (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |                       \
     PERF_COUNT_HW_CACHE_RESULT_##result << 16)
/* clang-format off */
#define HARDWARE(event, code) {PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event, code, NULL}
#define CACHE_AS(cache, operation, result, code, meaning) \
    {PERF_TYPE_HW_CACHE, CACHE_CONFIG(cache, operation, result), code, meaning}
/* clang-format on */
#define CACHE(cache, operation, result, code) CACHE_AS(cache, operation, result, code, NULL)
#define INVALID(cache, operation)                                                                  \
    CACHE(cache, operation, ACCESS, INVALID_CODE), CACHE(cache, operation, MISS, INVALID_CODE)

/* What a code counts. In a meaning, "load" and "store" narrow it to demands of that kind, "llc" is
 * the last level, "walk" a miss of every TLB, and a branch is retired unless "speculative". */
struct model_code {
    uint64_t code;
    const char *meaning; /* NULL ends a table */
};

/* The counters for the codes that lie from @first to @last under @mask. */
struct model_constraint {
    uint64_t first, last, mask;
    uint64_t counters; /* 0 ends a table */
};

struct model_file {
    const char *path; /* below the PMU's folder; NULL ends a table */
    const char *contents;
    const char *with_smt; /* or NULL for the same */
};

enum model_cores {
    EVERY_CORE,
    FIRST_CORE,
    OTHER_CORES,
};

struct model_event;

/* A list of tables shares rows between CPUs. The first row that matches wins. */
#define MOST_TABLES 4

struct model_pmu {
    const char *name;
    uint32_t type;
    enum model_cores cores;
    bool is_arm;
    uint64_t counters;
    uint64_t counters_with_smt; /* or 0 for the same */
    uint64_t code_mask;
    const struct model_generic *generics[MOST_TABLES];
    const struct model_code *codes[MOST_TABLES];
    const struct model_file *files[MOST_TABLES];
    const struct model_constraint *constraints;

    /* The driver's own rules, which may change the event. Returns 0 or an errno. */
    int (*configure)(struct model_event *event);

    /* Intel's alone. */
    const struct model_constraint *precise_constraints;
    const struct model_constraint *pebs_events; /* or NULL if every event has PEBS */
    unsigned shortest_period;
    bool most_precise_on_counter_0;
    bool loads_need_aux;
    bool corrupts_sibling;
};

struct model_branch_records {
    unsigned depth; /* 0 if there are none */
    bool has_predictions;
    bool has_cycles;
    uint64_t only_code; /* of the one event that may take them, at a fixed period; or 0 */
};

struct model_cpu {
    const char *name;
    const char *libpfm;     /* or NULL if libpfm4 4.13 does not know it */
    const char *cpuinfo[2]; /* of the first core, and of the others if they differ */
    const struct model_pmu *pmus[2];
    struct model_branch_records branch_records;
};

#define X86_CPUINFO(vendor, family, model, name)                                                   \
    "vendor_id\t: " vendor "\ncpu family\t: " #family "\nmodel\t\t: " #model                       \
    "\nmodel name\t: " name "\n"

extern const struct model_cpu model_haswell, model_skylake, model_icelake, model_sapphirerapids,
    model_alderlake, model_zen2, model_zen3, model_zen4, model_zen5, model_neoverse,
    model_neoverse_v3, model_apple;
extern const struct model_cpu *const model_cpus[]; /* ends with NULL */

/* These return NULL if no row matches. */
const struct model_generic *model_find_generic(const struct model_pmu *pmu, uint32_t type,
                                               uint64_t config);
const struct model_constraint *model_find_constraint(const struct model_constraint *table,
                                                     uint64_t code);

const char *model_meaning_of(const struct model_pmu *pmu, uint64_t code); /* or "unknown" */
bool model_pmu_has_cpu(const struct model_pmu *pmu, int cpu);

/* By the number of a generic hardware event. */
extern const char *const model_generic_names[PERF_COUNT_HW_MAX];
