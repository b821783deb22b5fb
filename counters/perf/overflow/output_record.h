/* How bpf_perf_event_output's bytes lie in one of our rings, and the event that puts them there. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

struct pt_output_record {
    struct perf_event_header header;
    uint64_t id;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, reserved;
    uint32_t size; /* with padding of up to 7 bytes */
    uint8_t bytes[];
};

/* @blank is pt_dummy_event_attr(). */
static inline struct perf_event_attr pt_output_event_attr(struct perf_event_attr blank)
{
    blank.config = PERF_COUNT_SW_BPF_OUTPUT;
    blank.sample_type |= PERF_SAMPLE_RAW;
    blank.sample_period = 1;
    blank.disabled = 0;
    return blank;
}
