/* What probe.bpf.c is told, and what it writes. */
#pragma once

#include <linux/types.h>

#define PT_PROBE_ARGUMENTS 4
#define PT_PROBE_TEXTS 3
#define PT_PROBE_TEXT_SIZE 136
#define PT_PROBE_FIELDS 4

/* Found by the attachment's cookie. */
struct pt_probe_order {
    __u32 pid;
    __u32 tag;
    __u32 agent_index;
    __u32 text_count;
    __u64 pointer;
    __u32 fields[PT_PROBE_FIELDS];
};

struct pt_probe_record {
    __u64 time;
    __u32 pid;
    __u32 tid;
    __u32 tag;
    __u32 agent_index;
    __u64 sp;
    __u64 arguments[PT_PROBE_ARGUMENTS];
    __u64 object;
    __u64 fields[PT_PROBE_FIELDS];
    char texts[PT_PROBE_TEXTS][PT_PROBE_TEXT_SIZE];
};
