/* The Threads view of many processes: a row for each program, or for each process of one. */
#pragma once

#include "tui/views/views.h"

enum pt_thread_grouping {
    PT_GROUP_NOTHING,
    PT_GROUP_BY_PROCESS,
    PT_GROUP_BY_PROGRAM,
};

struct pt_thread_group {
    uint32_t members; /* a program's processes, or a process's threads */
    uint64_t cpu_time;
    struct pt_cell *cells;
    uint64_t trend[PT_TREND_BUCKETS];
    uint32_t busiest;     /* the process whose command is shown */
    uint64_t busiest_sum; /* of its busiest thread */
};

/* The state of a page of the Threads view. */
struct pt_thread_groups {
    enum pt_thread_grouping grouping;
    bool switched;                  /* the user chose the other of threads and groups */
    struct pt_thread_group *groups; /* as pt_thread_group_of finds them; the page owns them */
    uint32_t *places;               /* by process */
};

/* Decides how to group, and replaces the page's entries for threads with those of their groups. */
void pt_thread_groups_build(struct pt_page *page);

const struct pt_thread_group *pt_thread_group_of(const struct pt_page *page,
                                                 const struct pt_entry *entry);

/* Goes down into a group, or switches between groups and threads. */
bool pt_thread_groups_act(struct pt_page *page, enum pt_action action);
