#include "counters/perf/busy_time.h"

struct cpu {
    uint64_t since; /* 0 while it is idle, or unheard of */
    uint64_t earlier;
};

struct pt_busy_time {
    GArray *cpus;
};

struct pt_busy_time *pt_busy_time_create(void)
{
    struct pt_busy_time *busy = g_new(struct pt_busy_time, 1);

    busy->cpus = g_array_new(false, true, sizeof(struct cpu));
    return busy;
}

void pt_busy_time_destroy(struct pt_busy_time *busy)
{
    if (!busy)
        return;
    g_array_unref(busy->cpus);
    g_free(busy);
}

/* Thread 0 is the idle one. */
static struct cpu *advance(struct pt_busy_time *busy, const struct pt_event *event)
{
    if (event->cpu >= busy->cpus->len)
        g_array_set_size(busy->cpus, event->cpu + 1);

    struct cpu *cpu = &g_array_index(busy->cpus, struct cpu, event->cpu);
    if (cpu->since && event->time > cpu->since)
        cpu->earlier += event->time - cpu->since;
    cpu->since = event->tid ? event->time : 0;
    return cpu;
}

void pt_busy_time_switch(struct pt_busy_time *busy, const struct pt_event *event)
{
    advance(busy, event);
}

uint64_t pt_busy_time_take(struct pt_busy_time *busy, const struct pt_event *sample)
{
    struct cpu *cpu = advance(busy, sample);
    uint64_t time = cpu->earlier;

    cpu->earlier = 0;
    return time;
}
