/* The open events of one thread or of one CPU, and their readings. */
#pragma once

#include "counters/counting/layouts.h"

enum pt_event_set_flag {
    PT_EVENTS_INHERIT = 1,      /* also count the threads and processes that it starts */
    PT_EVENTS_FROM_EXEC = 2,    /* wait for its exec */
    PT_EVENTS_REPORT_EXITS = 4, /* each of those writes its own count when it ends */
    PT_EVENTS_TIMED = 8,        /* measure the CPU time of them all */
    PT_EVENTS_OF_CGROUP = 16, /* in place of a thread, the descriptor of a control group is given */
};

/* Which time a figure covers. It ends at the latest reading. */
enum pt_count_span {
    PT_SINCE_START,
    PT_SINCE_MARK,
    PT_COUNT_SPANS
};

struct pt_counter_readings {
    struct pt_counter_totals at[PT_COUNT_SPANS]; /* the beginning of each span */
    struct pt_counter_totals latest;
    bool evicted;
};

struct pt_event_set {
    const struct pt_event_layout *layout;
    GArray *fds;                      /* of int, by slot; empty once they are closed */
    int clock_fd;                     /* an event that is enabled whenever a thread runs; or -1 */
    struct pt_counter_readings clock; /* from an exec on, it counts user code's page faults */
    struct pt_counter_readings readings[]; /* by counter */
};

/* Counts from now on. Returns NULL and sets errno on failure, and *refused to the slot if
 * one was refused. */
struct pt_event_set *pt_event_set_open(const struct pt_event_layout *layout, int tid,
                                       unsigned flags, const struct pt_event_slot **refused);
void pt_event_set_destroy(struct pt_event_set *set); /* NULL is fine */

void pt_event_set_read(struct pt_event_set *set);

/* Reads it for the last time, and gives up its descriptors. */
void pt_event_set_finish(struct pt_event_set *set);

/* Lets @span begin at the latest reading. A start is a mark too. */
void pt_event_set_begin(struct pt_event_set *set, enum pt_count_span span);

struct pt_counter_totals pt_event_set_totals(const struct pt_event_set *set, uint32_t counter,
                                             enum pt_count_span span);
uint64_t pt_event_set_cpu_time(const struct pt_event_set *set); /* since the start */
void pt_event_set_add_to(const struct pt_event_set *set, enum pt_count_span span,
                         struct pt_counts *counts);

/* An array of int, which closes those that leave it. The caller unrefs it. */
GArray *pt_descriptors_create(void);
