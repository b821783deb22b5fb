#include "tests/model/cpu.h"

#include <stddef.h>

const struct model_cpu *const model_cpus[] = {
    &model_haswell,     &model_skylake, &model_icelake, &model_sapphirerapids, &model_alderlake,
    &model_zen2,        &model_zen3,    &model_zen4,    &model_zen5,           &model_neoverse,
    &model_neoverse_v3, &model_apple,   NULL,
};

const char *const model_generic_names[PERF_COUNT_HW_MAX] = {
    [PERF_COUNT_HW_CPU_CYCLES] = "cpu-cycles",
    [PERF_COUNT_HW_INSTRUCTIONS] = "instructions",
    [PERF_COUNT_HW_CACHE_REFERENCES] = "cache-references",
    [PERF_COUNT_HW_CACHE_MISSES] = "cache-misses",
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "branch-instructions",
    [PERF_COUNT_HW_BRANCH_MISSES] = "branch-misses",
    [PERF_COUNT_HW_BUS_CYCLES] = "bus-cycles",
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stalled-cycles-frontend",
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stalled-cycles-backend",
    [PERF_COUNT_HW_REF_CPU_CYCLES] = "ref-cycles",
};

const struct model_generic *model_find_generic(const struct model_pmu *pmu, uint32_t type,
                                               uint64_t config)
{
    for (size_t i = 0; i < MOST_TABLES && pmu->generics[i]; i++)
        for (const struct model_generic *row = pmu->generics[i]; row->code; row++)
            if (row->type == type && row->config == config)
                return row;
    return NULL;
}

const struct model_constraint *model_find_constraint(const struct model_constraint *table,
                                                     uint64_t code)
{
    for (const struct model_constraint *row = table; row && row->counters; row++)
        if ((code & row->mask) >= row->first && (code & row->mask) <= row->last)
            return row;
    return NULL;
}

const char *model_meaning_of(const struct model_pmu *pmu, uint64_t code)
{
    for (size_t i = 0; i < MOST_TABLES && pmu->codes[i]; i++)
        for (const struct model_code *row = pmu->codes[i]; row->meaning; row++)
            if (row->code == code)
                return row->meaning;
    return "unknown";
}

bool model_pmu_has_cpu(const struct model_pmu *pmu, int cpu)
{
    return pmu->cores == EVERY_CORE || (pmu->cores == FIRST_CORE) == (cpu == 0);
}
