#include "src/target/intervals.h"

#include "src/profile/profile.h"

uint32_t pt_intervals_advance(struct pt_intervals *intervals, const struct pt_event *event,
                              uint32_t context)
{
    uint32_t place = event->sample.has_cpu ? event->cpu : event->tid;
    struct pt_interval_start *start = &intervals->by_cpu[place % PT_INTERVAL_CPUS];
    bool goes_on = start->tid == event->tid && start->cpu == event->cpu;
    uint32_t first = goes_on ? start->context : PT_CONTEXT_ROOT;

    /* Its counters may have come along from another CPU. Each CPU has an idle task of its own. */
    for (int i = 0; !goes_on && event->tid && i < PT_INTERVAL_CPUS; i++)
        if (intervals->by_cpu[i].tid == event->tid)
            intervals->by_cpu[i].context = PT_CONTEXT_ROOT;
    *start = (struct pt_interval_start){event->tid, event->cpu, context};
    return first;
}
