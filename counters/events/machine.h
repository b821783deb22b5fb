/* The machine that events are resolved for: its PMUs as sysfs shows them, and what opens. */
#pragma once

#include "counters/events/plan.h"

struct pt_pmu {
    char *name;
    char *folder;
    uint32_t type;
    GArray *cpus; /* of uint32_t; NULL for all */
};

/* 0 if the kernel accepts @encoding for sampling, or else the errno. */
typedef int pt_trial(const struct pt_encoding *encoding);

struct pt_machine {
    char *sysfs;
    enum pt_cpu_family family; /* PT_CPU_OTHER without a PMU */
    char *cpuinfo;             /* the text of proc/cpuinfo; "" without a PMU */
    GPtrArray *pmus;           /* of struct pt_pmu, by name */
    GPtrArray *cores;          /* those among them that belong to a kind of core */
    bool counting;             /* the events are for exact counts, not for samples */
    pt_trial *try_open;
    /* As try_open, but ENODATA unless an overflow really arrives. */
    pt_trial *try_overflow;
};

typedef struct pt_machine pt_machine;

/* @sysfs is "/sys", except in tests, which replace the two trials as well. proc/cpuinfo is
 * sought beside it. */
struct pt_machine *pt_machine_create(const char *sysfs);
void pt_machine_destroy(struct pt_machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_machine, pt_machine_destroy)

static inline bool pt_machine_is_hybrid(const struct pt_machine *machine)
{
    return machine->cores->len > 1;
}

static inline bool pt_machine_is_x86(const struct pt_machine *machine)
{
    return machine->family >= PT_CPU_INTEL && machine->family <= PT_CPU_ZEN;
}

/* Whether @attr is for the counters of a core, rather than for software or another PMU. */
bool pt_machine_counts_in_core(const struct pt_machine *machine,
                               const struct perf_event_attr *attr);

const struct pt_pmu *pt_machine_find_pmu(const struct pt_machine *machine, uint32_t type);
