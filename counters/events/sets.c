#include "counters/events/sets.h"

#define AMD_LEVEL_1 "l1d-misses=L1-dcache-load-misses", "l1d-accesses=L1-dcache-loads"
#define AMD_LEVEL_2 "l2-cache-misses=cache-misses", "l2-cache-references=cache-references"

/* The first member ranks the views, so it is the one that points at trouble. Where a generic event
 * does not count what its name suggests, another is taken, or it gets a true name. Arm's are named
 * by sysfs, and Apple's have only numbers. */
static const struct pt_set sets[] = {
    {
        "cache",
        "Misses and accesses of the outermost cache that a core counts, and of level 1",
        {
            [PT_CPU_OTHER] = {"cache-misses|LLC-load-misses", "cache-references|LLC-loads",
                              "L1-dcache-load-misses", "L1-dcache-loads"},
            [PT_CPU_EARLY_AMD] = {AMD_LEVEL_2, AMD_LEVEL_1},
            [PT_CPU_ZEN] = {AMD_LEVEL_2, AMD_LEVEL_1},
            [PT_CPU_ARM] = {"ll_cache_miss_rd|l3d_cache_refill|l2d_cache_refill",
                            "ll_cache_rd|l3d_cache|l2d_cache", "l1d_cache_refill", "l1d_cache"},
            [PT_CPU_APPLE] = {"l1d-load-misses=ra3", "load-uops=ra6"},
        },
    },
    {
        "branch",
        "Mispredicted branches, and all branches",
        {
            [PT_CPU_OTHER] = {"branch-misses|branch-load-misses", "branches|branch-loads"},
            [PT_CPU_ARM] = {"br_mis_pred_retired|br_mis_pred", "br_retired|br_pred"},
            [PT_CPU_APPLE] = {"branch-misses=rcb", "branches=r8d"},
        },
    },
    {
        "tlb",
        "Misses of the data and instruction TLBs",
        {
            [PT_CPU_OTHER] = {"dTLB-load-misses", "dTLB-loads", "iTLB-load-misses"},
            [PT_CPU_ZEN] = {"dTLB-load-misses", "l1-dtlb-misses=dTLB-loads", "iTLB-load-misses"},
            [PT_CPU_ARM] = {"dtlb_walk|l1d_tlb_refill", "l1d_tlb", "itlb_walk|l1i_tlb_refill"},
            [PT_CPU_APPLE] = {"dtlb-walks=rb", "dtlb-accesses=ra0", "itlb-walks=ra"},
        },
    },
    {
        "memory",
        "Loads that reach memory, all loads and stores, and page faults",
        {
            [PT_CPU_OTHER] = {"MEM_LOAD_RETIRED:L3_MISS|MEM_LOAD_UOPS_RETIRED:L3_MISS|"
                              "LLC-load-misses|cache-misses",
                              "MEM_INST_RETIRED:ALL_LOADS|MEM_UOPS_RETIRED:ALL_LOADS|"
                              "L1-dcache-loads",
                              "MEM_INST_RETIRED:ALL_STORES|MEM_UOPS_RETIRED:ALL_STORES|"
                              "L1-dcache-stores",
                              "page-faults"},
            [PT_CPU_EARLY_AMD] = {"l2-cache-misses=cache-misses", "l1d-accesses=L1-dcache-loads",
                                  "page-faults"},
            [PT_CPU_ZEN] = {"memory-fills=r4843", "LS_DISPATCH:LD_DISPATCH|load-uops=r129",
                            "LS_DISPATCH:STORE_DISPATCH|store-uops=r229", "page-faults"},
            [PT_CPU_ARM] = {"ll_cache_miss_rd|l3d_cache_refill|l2d_cache_refill", "mem_access",
                            "page-faults"},
            [PT_CPU_APPLE] = {"l1d-load-misses=ra3", "load-uops=ra6", "store-uops=ra7",
                              "page-faults"},
        },
    },
    {
        "frontend",
        "Misses of the instruction cache and the instruction TLB",
        {
            [PT_CPU_OTHER] = {"L1-icache-load-misses", "iTLB-load-misses"},
            [PT_CPU_ARM] = {"l1i_cache_refill", "itlb_walk|l1i_tlb_refill"},
            [PT_CPU_APPLE] = {"l1i-misses=rdb", "itlb-walks=ra"},
        },
    },
    {
        PT_TOPDOWN_SET,
        "Shares of the pipeline's slots: retiring, bad speculation, front end and back end",
        {{NULL}}, /* see topdown_set.h */
    },
};

const char *const *pt_set_members(const struct pt_set *set, const struct pt_machine *machine)
{
    return set->members[set->members[machine->family][0] ? machine->family : PT_CPU_OTHER];
}

const struct pt_set *pt_set_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
        if (pt_same_name(sets[i].name, name))
            return &sets[i];
    return NULL;
}

void pt_set_list(struct pt_name_visitor *visitor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
        visitor->visit(visitor, sets[i].name, "set", sets[i].description);
}
