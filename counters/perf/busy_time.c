#include "counters/perf/busy_time.h"

struct cpu {
    uint64_t since; /* 0 while it is idle, or unheard of */
    uint64_t earlier;
};

GArray *pt_busy_time_create(void)
{
    return g_array_new(false, true, sizeof(struct cpu));
}

/* Thread 0 is the idle one. */
void pt_busy_time_switch(GArray *cpus, const struct pt_event *event)
{
    if (event->cpu >= cpus->len)
        g_array_set_size(cpus, event->cpu + 1);

    struct cpu *cpu = &g_array_index(cpus, struct cpu, event->cpu);
    if (cpu->since && event->time > cpu->since)
        cpu->earlier += event->time - cpu->since;
    cpu->since = event->tid ? event->time : 0;
}

uint64_t pt_busy_time_take(GArray *cpus, const struct pt_event *sample)
{
    pt_busy_time_switch(cpus, sample);
    struct cpu *cpu = &g_array_index(cpus, struct cpu, sample->cpu);
    uint64_t time = cpu->earlier;

    cpu->earlier = 0;
    return time;
}
