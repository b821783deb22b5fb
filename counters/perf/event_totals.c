/* The part of thread_events.h that reads what the events have counted. */
#include <unistd.h>

#include "counters/perf/thread_events.h"

/* A read can fail while a child holds half a group. The previous figures then stand. */
static void read_descriptor(const struct pt_perf_events *events, struct pt_descriptor *descriptor)
{
    /* After the times come an event's id and losses; in a group, each member's, after its count. */
    struct {
        uint64_t count, enabled, running;
        uint64_t rest[3 * PT_MAX_GROUP];
    } reading;
    ssize_t length = read(descriptor->fd, &reading, sizeof reading);
    const uint64_t *id = reading.rest;

    if (!length)
        descriptor->active->evicted = true;
    if (length <= 0)
        return;
    if (pt_active_counter_reads_group(descriptor->active)) {
        id++;
        for (uint64_t left = reading.count; left > 1 && *id != descriptor->id; left--)
            id += 2 + events->request->lost_counts;
        reading.count = id[-1];
    }
    descriptor->totals =
        (struct pt_counter_totals){reading.enabled, reading.running, reading.count};
    if (events->request->lost_counts)
        descriptor->lost = id[1];
}

static bool is_counted_elsewhere(const struct pt_thread_events *thread,
                                 const struct pt_descriptor *descriptor)
{
    return thread->redundant && (descriptor->doubled || !descriptor->has_written);
}

/* When a thread ends, the kernel forgets how long its inherited events had waited. A dummy never
 * waits on its own CPU, so the dummies' running times add up to the true time enabled. */
static uint64_t time_of_dummies(const struct pt_thread_events *thread)
{
    uint64_t time = 0;

    for (guint i = 0; i < thread->descriptors->len; i++) {
        struct pt_descriptor *descriptor = pt_descriptor_at(thread, i);
        struct {
            uint64_t count, enabled, running;
        } reading;

        if (descriptor->active || is_counted_elsewhere(thread, descriptor))
            continue;
        if (read(descriptor->fd, &reading, sizeof reading) == sizeof reading)
            descriptor->totals.running = reading.running;
        time += descriptor->totals.running;
    }
    return time;
}

/* The events themselves count every process. */
static void add_filtered_totals(struct pt_perf_events *events,
                                const struct pt_active_counter *active,
                                struct pt_counter_totals *sum)
{
    guint index = 0;

    g_ptr_array_find((GPtrArray *)events->counters, active, &index);

    struct pt_filter_reading reading = pt_sample_filter_read(events->filter, index);
    sum->count += reading.count;
    sum->enabled += reading.enabled;
    sum->running += reading.running;
}

static void add_totals(struct pt_perf_events *events, const struct pt_thread_events *thread,
                       const struct pt_active_counter *active, struct pt_counter_totals *sum)
{
    if (thread == events->cpu_wide) {
        add_filtered_totals(events, active, sum);
        return;
    }

    /* A dummy's time would take in that for which the other events rested. */
    bool by_dummies = events->request->inherit && !events->arrangement->may_hand_over;
    uint64_t enabled = by_dummies ? time_of_dummies(thread) : 0, running = 0;

    for (guint i = 0; i < thread->descriptors->len; i++) {
        struct pt_descriptor *descriptor = pt_descriptor_at(thread, i);

        if (descriptor->active != active)
            continue;
        read_descriptor(events, descriptor);
        if (is_counted_elsewhere(thread, descriptor))
            continue;
        running += descriptor->totals.running;
        sum->count += descriptor->totals.count;
        /* A thread's event on one CPU is "enabled" also while the thread runs on the others. */
        enabled = events->request->whole_machine ? enabled + descriptor->totals.enabled
                                                 : MAX(enabled, descriptor->totals.enabled);
    }
    sum->running += running;
    /* Short-lived children add less to each CPU's time enabled than they ran in all. */
    sum->enabled += MAX(enabled, running);
}

struct pt_counter_totals pt_perf_events_read(struct pt_perf_events *events,
                                             const struct pt_active_counter *active)
{
    struct pt_counter_totals sum = active->retired;

    for (guint i = 0; i < events->open->len; i++)
        add_totals(events, events->open->pdata[i], active, &sum);
    return sum;
}

bool pt_perf_events_have_lost_cpu(struct pt_perf_events *events)
{
    bool of_machine = events->request->whole_machine && !events->request->in_cgroup;
    struct pt_thread_events *set = of_machine ? events->open->pdata[0] : events->cpu_wide;
    bool has_stood_still = false;

    for (guint i = 0; set && i < set->descriptors->len; i++) {
        struct pt_descriptor *descriptor = pt_descriptor_at(set, i);

        if (!descriptor->active)
            continue;
        read_descriptor(events, descriptor);
        has_stood_still |= descriptor->totals.enabled == descriptor->enabled_at_check &&
                           !descriptor->active->leader->evicted;
        descriptor->enabled_at_check = descriptor->totals.enabled;
    }
    return has_stood_still;
}

void pt_perf_events_note_writer(struct pt_perf_events *events, uint32_t serial, uint32_t cpu,
                                bool doubled)
{
    for (guint i = events->open->len; i-- > 0;) {
        struct pt_thread_events *thread = events->open->pdata[i];

        if (thread->serial != serial)
            continue;
        thread->redundant |= doubled;
        for (guint k = 0; k < thread->descriptors->len; k++) {
            struct pt_descriptor *descriptor = pt_descriptor_at(thread, k);

            if (descriptor->cpu == (int)cpu)
                *(doubled ? &descriptor->doubled : &descriptor->has_written) = true;
        }
        return;
    }
}

void pt_perf_events_retire(struct pt_perf_events *events, const struct pt_thread_events *thread)
{
    for (guint i = 0; i < events->counters->len; i++) {
        struct pt_active_counter *active = events->counters->pdata[i];
        struct pt_counter_totals sum = active->retired;

        add_totals(events, thread, active, &sum);
        active->retired = sum;
    }
    /* The filter has given their totals, but only they know their losses. */
    for (guint i = 0; thread == events->cpu_wide && i < thread->descriptors->len; i++)
        if (pt_descriptor_at(thread, i)->active)
            read_descriptor(events, pt_descriptor_at(thread, i));
}
