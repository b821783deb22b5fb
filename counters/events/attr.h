/* What kind of event a perf_event_attr selects. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* Whether it is one of the hardware events that the kernel names alike on every CPU. */
static inline bool pt_attr_is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Whether a PMU counts it, rather than the kernel or a debug register. */
static inline bool pt_attr_is_hardware(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT;
}

/* Whether the event counts nanoseconds of CPU time. */
static inline bool pt_attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Such an event opens for user code too, and then counts nothing. */
static inline bool pt_attr_happens_only_in_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                                attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}
