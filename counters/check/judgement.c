#include "counters/check/judgement.h"

#include <math.h>

/* Skid, and the kernel's work in interrupts, move this much of an event to the other function. */
#define SHARE_MARGIN 0.05
/* Copying a sample's stack misses the caches in both functions, and some CPUs count that. */
#define FAR_LOAD_SHARE_MARGIN 0.2
#define SIGMAS 4

/* An interrupt that comes over a period late loses that period, as in an emulator. */
#define COVERAGE_MARGIN 0.15

/* Counts include the kernel's work in interrupts where it may be seen. Some events count wrong
 * paths, prefetches or the reads of a page walk as well, and some count stores among accesses. */
static const struct expectation {
    enum pt_quantity quantity;
    double least_ratio;
    double most_ratio;
    const char *events;
} expectations[] = {
    {PT_QUANTITY_CYCLES, 0.2, 7, "cycles"},
    {PT_QUANTITY_INSTRUCTIONS, 0.95, 1.1, "instructions"},
    {PT_QUANTITY_BRANCHES, 0.95, 1.1, "branches branch-loads br_retired"},
    {PT_QUANTITY_MISPREDICTIONS, 0.8, 1.3, "branch-misses branch-load-misses br_mis_pred_retired"},
    {PT_QUANTITY_MISPREDICTIONS, 0.8, 3, "br_mis_pred"},
    {PT_QUANTITY_LOADS, 0.9, 1.15, "MEM_INST_RETIRED:ALL_LOADS MEM_UOPS_RETIRED:ALL_LOADS"},
    {PT_QUANTITY_LOADS, 0.8, 2,
     "L1-dcache-loads dTLB-loads LS_DISPATCH:LD_DISPATCH load-uops l1d_cache l1d_tlb mem_access "
     "l1d-accesses "
     "dtlb-accesses"},
    {PT_QUANTITY_STORES, 0.9, 1.15, "MEM_INST_RETIRED:ALL_STORES MEM_UOPS_RETIRED:ALL_STORES"},
    {PT_QUANTITY_STORES, 0.8, 1.5, "L1-dcache-stores LS_DISPATCH:STORE_DISPATCH store-uops"},
    {PT_QUANTITY_FAR_LOADS, 0.2, 10,
     "cache-misses cache-references LLC-load-misses LLC-loads L1-dcache-load-misses "
     "MEM_LOAD_RETIRED:L3_MISS MEM_LOAD_UOPS_RETIRED:L3_MISS memory-fills l2-cache-misses "
     "l2-cache-references ll_cache_miss_rd ll_cache_rd l3d_cache_refill l3d_cache l2d_cache_refill "
     "l2d_cache l1d_cache_refill l1d-load-misses dTLB-load-misses l1-dtlb-misses dtlb_walk "
     "l1d-misses l1d_tlb_refill dtlb-walks"},
};

static const struct expectation *find_expectation(const char *event)
{
    for (size_t i = 0; i < G_N_ELEMENTS(expectations); i++) {
        g_auto(GStrv) events = g_strsplit(expectations[i].events, " ", -1);

        if (g_strv_contains((const char *const *)events, event))
            return &expectations[i];
    }
    return NULL;
}

struct pt_judgement pt_judge(const char *event, const struct pt_measured *measured,
                             const struct pt_workload_answer *answer)
{
    const struct expectation *expected = find_expectation(event);
    if (!expected)
        return (struct pt_judgement){.is_known = false};

    double known_first = answer->amounts[0][expected->quantity];
    double known = known_first + answer->amounts[1][expected->quantity];
    double total = measured->amounts[0] + measured->amounts[1];
    struct pt_judgement judgement = {
        .is_known = known > 0,
        .ratio = total > 0 ? total / measured->coverage / known : 0,
        .least_ratio = expected->least_ratio,
        .most_ratio = expected->most_ratio,
        .is_clock_rate = expected->quantity == PT_QUANTITY_CYCLES,
        .share = measured->amounts[0] / total,
        .known_share = known_first / known,
    };
    double variance = judgement.known_share * (1 - judgement.known_share);
    double margin =
        expected->quantity == PT_QUANTITY_FAR_LOADS ? FAR_LOAD_SHARE_MARGIN : SHARE_MARGIN;

    judgement.total_is_right = judgement.ratio >= expected->least_ratio &&
                               judgement.ratio <= expected->most_ratio &&
                               fabs(measured->coverage - 1) <= COVERAGE_MARGIN;
    judgement.share_is_right = fabs(judgement.share - judgement.known_share) <=
                               margin + SIGMAS * sqrt(variance / (double)measured->samples);
    return judgement;
}
