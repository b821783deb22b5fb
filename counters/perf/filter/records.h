/* What the filter's BPF programs and prof-top both know. */
#pragma once

#include <linux/types.h>

#define PT_FILTER_COUNTERS 4
#define PT_FILTER_PIDS (1 << 22) /* the kernel's limit */

/* A byte for each pid, which is 1 if the process is the target's. */
struct pt_filter_row {
    __u8 followed[4096];
};

/* The filter has an entry for each kind of event, and each goes on to another program. */
enum pt_filter_entry {
    PT_FILTER_SOFTWARE,
    PT_FILTER_PMU,
    PT_FILTER_PRECISE_PMU,
    PT_FILTER_ENTRIES
};

struct pt_filter_reading {
    __u64 count, enabled, running;
};

struct pt_filter_cpu {
    __u64 runs_target;
    struct pt_filter_reading last[PT_FILTER_COUNTERS];
    struct pt_filter_reading sums[PT_FILTER_COUNTERS]; /* while it ran the target */
    __u64 padding[7];                                  /* to whole cache lines */
};

enum pt_side_band_kind {
    PT_SIDE_BAND_FORK,
    PT_SIDE_BAND_EXEC,
    PT_SIDE_BAND_NAME,
    PT_SIDE_BAND_EXIT,
    PT_SIDE_BAND_MAPPING,
};

struct pt_side_band_task {
    __u32 kind;
    __u32 pid, tid;
    __u32 parent_pid, parent_tid;
    char name[16];
};

#define PT_SIDE_BAND_PATH 4096
#define PT_SIDE_BAND_NAME_SIZE 256

/* Only executable ones are sent, and only as much of .names as is used. */
struct pt_side_band_mapping {
    struct pt_side_band_task task;
    __u32 device; /* as the kernel holds it */
    __u64 inode;
    __u64 start, end;
    __u64 first_page;
    __u8 shared;
    __u8 is_file;
    __u8 deleted;
    __u8 whole; /* the path's walk got to the root */
    __u32 names_size;
    char names[PT_SIDE_BAND_PATH + PT_SIDE_BAND_NAME_SIZE]; /* the file's, then its folders' */
};
