/* The counters that are being sampled, and the events that announce them. */
#pragma once

#include "counters/events/attr.h"
#include "counters/perf/sampler.h"
#include "counters/records/decoder.h"

/* A counter's totals over all threads and CPUs. */
struct pt_counter_totals {
    uint64_t enabled;
    uint64_t running;
    uint64_t count;
};

/* A counter that is being sampled, or read at the samples of another in its group. */
struct pt_active_counter {
    struct pt_counter *counter; /* its plan's */
    uint32_t number;
    uint64_t frequency; /* both are 0 if it is read */
    uint64_t period;
    uint64_t since;                   /* when it joined counters that were open; else 0 */
    struct pt_active_counter *leader; /* of its group, which is on the PMU together; or itself */
    bool has_followers;
    bool is_read;                   /* it takes no samples of its own */
    bool reads_group;               /* its samples read those that take none */
    bool precision_raised;          /* by us, and not on request */
    uint32_t first_layout;          /* the decoder's; each further encoding has the next */
    uint32_t first_cpu_wide_layout; /* likewise; or 0 */

    struct pt_counter_totals retired; /* of descriptors that have been closed */
    struct pt_counter_totals reported;
    bool counted; /* its own value is emitted; counter_values.c keeps the next two */
    struct pt_counter_totals taken; /* what has gone into that value */
    uint64_t followed;              /* time enabled that has been set against CPU time */
    double recent_enabled;          /* these three fade with run time */
    double recent_running;
    double recent_count;
    bool evicted; /* it is pinned and once found no counter, so the kernel has ended it */
    bool silent;  /* it has had a hardware counter for long enough, and counted nothing */
    bool warned_of_starving;
    bool warned_of_silence;
    bool warned_of_throttling;
};

static inline bool pt_active_counter_is_clock(const struct pt_active_counter *active)
{
    return pt_attr_is_clock(pt_counter_attr(active->counter));
}

static inline bool pt_active_counter_is_hardware(const struct pt_active_counter *active)
{
    return pt_attr_is_hardware(pt_counter_attr(active->counter));
}

static inline bool pt_active_counter_is_read(const struct pt_active_counter *active)
{
    return active->is_read;
}

static inline bool pt_active_counter_reads_group(const struct pt_active_counter *active)
{
    return active->reads_group;
}

/* Sets the period or frequency that was asked for, if any: the counter's own beats -F and -c. */
void pt_active_counter_choose_rate(struct pt_active_counter *active,
                                   const struct pt_sampler_options *options);

/* Sets has_followers and reads_group by what is left in @counters. */
void pt_active_counters_mark_groups(const GPtrArray *counters);

/* How to decode its samples, where it is opened as @attr. */
struct pt_layout pt_active_counter_layout(const struct pt_active_counter *active,
                                          struct perf_event_attr attr);

/* Whether its samples land on the very instruction. */
bool pt_active_counter_is_precise(const struct pt_active_counter *active);

/* Whether the samples of any of @counters read its group. */
bool pt_active_counters_read_groups(const GPtrArray *counters);

/* Whether @counters could need more hardware counters than a CPU has free. */
bool pt_active_counters_may_multiplex(const GPtrArray *counters);

/* Takes the precision that we chose from each silent one. True if they must be opened afresh. */
bool pt_active_counters_lower_precision(const GPtrArray *counters, struct pt_sink *sink);

/* The one whose samples carry run time, or NULL. */
const struct pt_active_counter *pt_active_counters_find_timekeeper(const GPtrArray *counters);

struct pt_active_counter *pt_active_counters_find(const GPtrArray *counters, const char *name);

void pt_active_counter_announce(const struct pt_active_counter *active, bool dropped,
                                struct pt_sink *sink);

/* Announces @counters from @first on. A leader that only counts comes after the member that reads
 * it, since the first metric gives the views their weights. */
void pt_active_counters_announce(const GPtrArray *counters, guint first, struct pt_sink *sink);

/* Announces a change, and warns the first time that @active is found silent. */
void pt_active_counter_set_silent(struct pt_active_counter *active, bool silent,
                                  struct pt_sink *sink);

/* Emits @plan's notes, and those of its formulas whose counters are all among @counters. Formulas
 * take their numbers from *next_number. */
void pt_active_counters_announce_plan(const struct pt_plan *plan, const GPtrArray *counters,
                                      uint32_t *next_number, struct pt_sink *sink);

/* Emits the built-in formulas of all @counters, whichever plans they come from. */
void pt_active_counters_announce_ratios(const GPtrArray *counters, uint32_t *next_number,
                                        struct pt_sink *sink);
