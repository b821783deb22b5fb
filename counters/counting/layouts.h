/* Which descriptors count a plan's events: on each thread, and on each CPU. */
#pragma once

#include "counters/counting/counts.h"

struct pt_event_slot {
    struct perf_event_attr attr;
    uint32_t counter; /* its index in pt_count_layouts */
    uint32_t leader;  /* the index of its group's first slot */
    int cpu;
    bool may_share; /* its group needs hardware counters, and so may have to take turns */
};

/* The events of one thread or of one CPU. A counter may have a slot for each kind of core. */
struct pt_event_layout {
    GArray *slots;
    const GPtrArray *counters;
    bool follows_thread;
};

struct pt_count_layouts {
    GPtrArray *counters;                   /* of the plan's struct pt_counter: those that open */
    struct pt_event_layout *thread;        /* may have no slots */
    struct pt_event_layout *thread_by_cpu; /* the same with a slot for each CPU, for rings */
    GPtrArray *cpus;                       /* of struct pt_event_layout */
};

typedef struct pt_count_layouts pt_count_layouts;

/* Tries the counters of @plan, which is one for counting, and adds those that do not open to its
 * refusals. Fails if none opens. @plan must outlast *ret. Notes go to @sink. */
struct pt_error *pt_count_layouts_create(struct pt_plan *plan, bool whole_machine,
                                         struct pt_sink *sink, struct pt_count_layouts **ret);
void pt_count_layouts_destroy(struct pt_count_layouts *layouts); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_count_layouts, pt_count_layouts_destroy)

static inline const struct pt_event_slot *pt_event_layout_slot(const struct pt_event_layout *layout,
                                                               size_t index)
{
    return &g_array_index(layout->slots, struct pt_event_slot, index);
}

unsigned pt_event_layout_count_slots(const struct pt_event_layout *layout, uint32_t counter);
bool pt_event_layout_needs_hardware(const struct pt_event_layout *layout);

/* Adds @part, which events of @layout have counted, to that @counter of @counts. */
void pt_event_layout_add_part(const struct pt_event_layout *layout, uint32_t counter,
                              struct pt_counter_totals part, struct pt_counts *counts);

/* Whether the kernel's part is left out for want of privileges. */
bool pt_counter_lacks_kernel(const struct pt_counter *counter);
