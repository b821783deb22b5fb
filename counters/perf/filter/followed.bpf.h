/* Which processes are the target's. prof-top maps the same table. */
#pragma once

#include "src/bpf/kernel.bpf.h"

#include "counters/perf/filter/records.h"

#define PIDS_PER_ROW sizeof(struct pt_filter_row)

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, PT_FILTER_PIDS / PIDS_PER_ROW);
    __type(key, __u32);
    __type(value, struct pt_filter_row);
} processes SEC(".maps");

/* NULL for the idle thread, and for those outside our PID namespace. */
static __always_inline __u8 *flag_of(__u32 pid)
{
    struct pt_filter_row *row = bpf_map_lookup_elem(&processes, &(__u32){pid / PIDS_PER_ROW});

    return row && pid ? &row->followed[pid % PIDS_PER_ROW] : NULL;
}

static __always_inline bool is_followed(__u32 pid)
{
    const __u8 *flag = flag_of(pid);

    return flag && *flag;
}

static __always_inline void set_followed(__u32 pid, bool followed)
{
    __u8 *flag = flag_of(pid);

    if (flag)
        *flag = followed;
}
