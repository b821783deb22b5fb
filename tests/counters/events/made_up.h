/* Machines that exist only as a sysfs tree in the scratch folder, and plans as text. All results
 * belong to the current test. */
#pragma once

#include "counters/events/machine.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define DEVICES "bus/event_source/devices/"

/* Has libpfm4 and PAPI take this CPU for @model. */
#define FORCE_CPU(model)                                                                           \
    __attribute__((constructor)) static void force_cpu(void)                                       \
    {                                                                                              \
        g_setenv("LIBPFM_FORCE_PMU", model, true);                                                 \
    }

void sysfs_write(const char *path, const char *contents);

/* Adds a PMU with Intel's usual terms. @cpus is NULL on a CPU with one kind of core. */
void sysfs_add_core(const char *name, int type, const char *cpus);

/* The machine that sysfs now describes. Everything opens on it, if it has a core PMU. */
struct pt_machine *made_up_machine(void);
struct pt_machine *one_core_machine(void);

struct pt_plan *plan_of(const struct pt_machine *machine, const char *events);
const struct pt_counter *counter_of(const struct pt_machine *machine, const char *event);
const struct perf_event_attr *attr_of(const struct pt_machine *machine, const char *event);

/* "cycles +instructions": a plus marks a follower. */
const char *names_of(const struct pt_machine *machine, const char *events);

/* Each encoding of each counter as TYPE:CONFIG[/CONFIG1][@FIRST-LAST], configs in hexadecimal. */
const char *encodings_of(const struct pt_machine *machine, const char *events);

const char *formulas_text(const GPtrArray *formulas); /* "NAME = FORMULA", a line each */
const char *notes_of(const struct pt_machine *machine, const char *events);

/* "usage: CAUSE; REMEDY", or "failure: ..."; "accepted" if there was no error. */
const char *refusal_of(const struct pt_machine *machine, const char *events);
