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
    GPtrArray *pmus;  /* of struct pt_pmu, by name */
    GPtrArray *cores; /* those among them that belong to a kind of core */
    pt_trial *try_open;
    /* As try_open, but ENODATA unless an overflow really arrives. */
    pt_trial *try_overflow;
};

typedef struct pt_machine pt_machine;

/* @sysfs is "/sys", except in tests, which replace the two trials as well. */
struct pt_machine *pt_machine_create(const char *sysfs);
void pt_machine_destroy(struct pt_machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_machine, pt_machine_destroy)

static inline bool pt_machine_is_hybrid(const struct pt_machine *machine)
{
    return machine->cores->len > 1;
}

const struct pt_pmu *pt_machine_find_pmu(const struct pt_machine *machine, uint32_t type);
