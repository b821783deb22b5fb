/* What blocks.bpf.c sends: a struct pt_raw_stack, and then this. */
#pragma once

#include <linux/types.h>

struct pt_python_block {
    __u64 time; /* of the native stack that goes with it */
    __u32 pid;
    __u32 tid;
};
