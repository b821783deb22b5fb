/* From the event names that a user typed to what the kernel must be asked for. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "src/base/error.h"
#include "src/base/stored_enums.h"

#define PT_DEFAULT_FREQUENCY 997

/* The kernel's generic events mean different things on these. */
enum pt_cpu_family {
    PT_CPU_OTHER,
    PT_CPU_INTEL,
    PT_CPU_EARLY_AMD, /* before Zen */
    PT_CPU_ZEN,
    PT_CPU_ARM,
    PT_CPU_APPLE,
    PT_CPU_FAMILIES
};

/* One way to open a counter. A hybrid CPU has one per core type, and their values are summed. */
struct pt_encoding {
    /* Only what selects the event: type, configs, breakpoint, exclusions and precise_ip. With
     * branch_sample_type, its samples carry branch records. */
    struct perf_event_attr attr;
    GArray *cpus; /* of uint32_t: the CPUs that have its PMU; NULL for all */
};

struct pt_counter {
    char *name;  /* the metric's name */
    char *event; /* what it counts, which a name of the user's own hides */
    char *cores; /* the kinds of core that count it, as in cpu_core, if some do not; or NULL */
    enum pt_unit unit;
    double scale;       /* with which a count is one in scaled_unit; or 0 */
    char *scaled_unit;  /* such as Joules; or NULL */
    bool outside_cores; /* its PMU counts for the whole machine, and knows no threads */
    enum pt_cpu_family family;
    GArray *encodings;    /* of struct pt_encoding; at least one */
    uint64_t frequency;   /* from its own terms, as in cycles/freq=99/; or 0 */
    uint64_t period;      /* likewise */
    bool follows_leader;  /* is in the group of the nearest earlier counter that does not */
    bool reads_group;     /* the user chose :S: if it leads, its samples read the others */
    bool levels_named;    /* the user chose :u or :k, so the exclusions must not be changed */
    bool guests_named;    /* likewise :G or :H */
    bool precision_named; /* the user chose :p, so precise_ip must not be changed */
    bool most_precise;    /* the user chose :P */
    bool can_be_precise;  /* asked to be, and this CPU is known to give its exact instruction */
    bool late_period;     /* an x86 core's: without a reading, a sample may give the next period */
    bool optional;        /* we chose it: where it does not open, go on without and say so */
    bool tracks_time;     /* advances with CPU time, so that its samples stand for run time */
    bool gives_data_address;
    bool reports_access; /* also the access's direction, latency and level */
    bool only_accesses;  /* it samples all operations, of which only loads and stores are wanted */
    bool of_topdown;     /* it serves only the top-down shares */
    bool may_stay_zero;  /* in a sound run, so zero is no sign that the CPU does not count it */

    /* It takes no samples, even as a leader: the group's first member that does reads it. Where a
     * kind of core lacks such a leader, the next member leads. */
    bool counts_only;
    bool auxiliary; /* counts_only, and only there as the kernel demands: it is no metric */
};

static inline struct pt_encoding *pt_counter_encoding(const struct pt_counter *counter,
                                                      size_t index)
{
    return &g_array_index(counter->encodings, struct pt_encoding, index);
}

/* That of the first encoding, which tells what kind of event it is. */
static inline const struct perf_event_attr *pt_counter_attr(const struct pt_counter *counter)
{
    return &pt_counter_encoding(counter, 0)->attr;
}

struct pt_planned_formula {
    char *name;
    char *formula; /* in the syntax of --derive */
    enum pt_unit unit;
};

struct pt_refused_event {
    char *name;
    struct pt_error *error;
};

struct pt_plan {
    GPtrArray *counters; /* of struct pt_counter */
    GPtrArray *formulas; /* of struct pt_planned_formula: PAPI's derived presets, ipc, miss rates */
    GPtrArray *notes;    /* of char: each substitution that the user must hear of */
    GPtrArray *refused;  /* of struct pt_refused_event; empty unless it is for counting */
};

struct pt_machine;
typedef struct pt_plan pt_plan;

/* Resolves @events, a list as -e takes it, or NULL for the default. The caller owns *plan. */
struct pt_error *pt_plan_create(const char *events, struct pt_plan **plan);

/* For exact counts, which have another default, and go on without an event that this machine
 * cannot count. The plan may then have no counter, but only refusals. */
struct pt_error *pt_plan_create_for_counting(const char *events, struct pt_plan **plan);
void pt_plan_refuse(struct pt_plan *plan, const char *name, struct pt_error *error); /* takes it */

/* pt_plan_create for another machine than this one. */
struct pt_error *pt_plan_create_for(const struct pt_machine *machine, const char *events,
                                    struct pt_plan **plan);

/* NULL if @plan has no counter of that @name, in any letter case. */
static inline struct pt_counter *pt_plan_find_counter(const struct pt_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->counters->len; i++) {
        struct pt_counter *counter = plan->counters->pdata[i];

        if (!g_ascii_strcasecmp(counter->name, name))
            return counter;
    }
    return NULL;
}

/* Moves the counters and notes of @added to the end of @plan. A counter without a rate of its own
 * gets @frequency, unless that is 0. */
void pt_plan_append(struct pt_plan *plan, struct pt_plan *added, uint64_t frequency);

void pt_plan_destroy(struct pt_plan *plan); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_plan, pt_plan_destroy)
