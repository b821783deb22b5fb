/* The BPF program that takes the sampled thread's stack within the counter's overflow. Include it
 * after kernel.bpf.h and the interpreter's header, which defines read_stack() and stamp_frame(). */
#pragma once

#include "agents/lib/take_stack.bpf.h"

MAP(output, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, __u32); /* the host's takes its place */

SEC("perf_event")
int at_overflow(void *context)
{
    struct pt_stack_reader reader = {0};
    __u64 size = take_stack(&reader);

    if (size)
        bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, reader.stack, size);
    return 1;
}
