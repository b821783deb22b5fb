#include "counters/events/sets.h"

/* The first member ranks the views, so it is the one that points at trouble. */
static const struct pt_set sets[] = {
    {
        "cache",
        "Misses and accesses of the last-level and level 1 data caches",
        {"cache-misses|LLC-load-misses", "cache-references|LLC-loads", "L1-dcache-load-misses",
         "L1-dcache-loads"},
    },
    {
        "branch",
        "Mispredicted branches, and all branches",
        {"branch-misses|branch-load-misses", "branches|branch-loads"},
    },
    {
        "tlb",
        "Misses of the data and instruction TLBs",
        {"dTLB-load-misses", "dTLB-loads", "iTLB-load-misses"},
    },
    {
        "memory",
        "Loads that reach memory, all loads and stores, and page faults",
        {"MEM_LOAD_RETIRED:L3_MISS|MEM_LOAD_UOPS_RETIRED:L3_MISS|LLC-load-misses|cache-misses",
         "MEM_INST_RETIRED:ALL_LOADS|MEM_UOPS_RETIRED:ALL_LOADS|LS_DISPATCH:LD_DISPATCH|"
         "L1-dcache-loads",
         "MEM_INST_RETIRED:ALL_STORES|MEM_UOPS_RETIRED:ALL_STORES|LS_DISPATCH:STORE_DISPATCH|"
         "L1-dcache-stores",
         "page-faults"},
    },
};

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
