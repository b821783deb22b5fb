#include "counters/perf/cpu_wide_events.h"

#include <sys/ioctl.h>

#include "counters/perf/overflow/output_record.h"
#include "src/base/clock.h"
#include "src/os/sysfs.h"

#define HIGHEST_FREQUENCY 10000
#define SHORTEST_PERIOD 100000 /* in nanoseconds or cycles */
#define USUAL_CPU_SPEED 3000000000

/* No process makes many more of these in a second than the CPU has cycles. Any other event could
 * come in floods in a stranger, which would be slowed down and get the event throttled. */
static bool has_bounded_rate(const struct perf_event_attr *attr)
{
    uint64_t event = attr->config & PERF_HW_EVENT_MASK;

    return pt_attr_is_clock(attr) ||
           (attr->type == PERF_TYPE_HARDWARE &&
            (event == PERF_COUNT_HW_CPU_CYCLES || event == PERF_COUNT_HW_INSTRUCTIONS));
}

/* Readings and branch records would take in what ran before the target. */
static bool suits(const struct pt_active_counter *active)
{
    for (guint i = 0; i < active->counter->encodings->len; i++) {
        const struct perf_event_attr *attr = &pt_counter_encoding(active->counter, i)->attr;

        if (!has_bounded_rate(attr) || attr->branch_sample_type || attr->pinned || attr->exclusive)
            return false;
    }
    return !pt_active_counter_is_read(active) &&
           (active->period ? active->period >= SHORTEST_PERIOD
                           : active->frequency <= HIGHEST_FREQUENCY);
}

bool pt_cpu_wide_suits(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++)
        if (!suits(counters->pdata[i]))
            return false;
    return counters->len <= PT_FILTER_COUNTERS && !pt_active_counters_may_multiplex(counters);
}

static uint64_t cycles_per_second(void)
{
    g_autofree char *kilohertz =
        pt_sysfs_read("/sys/devices/system/cpu/cpu0/cpufreq", "cpuinfo_max_freq");

    return (kilohertz ? strtoull(kilohertz, NULL, 10) * 1000 : 0) ?: USUAL_CPU_SPEED;
}

/* To keep a frequency, the kernel would fit the period to other processes and to idle time. Nor
 * does a sample tell the period that ended with it, unless the previous sample is known. */
static struct perf_event_attr attr_of(const struct pt_perf_events *events,
                                      const struct pt_active_counter *active, guint encoding,
                                      uint64_t cpu_speed)
{
    struct pt_request request = *events->request;
    struct pt_active_counter steady = *active;

    request.inherit = false;
    request.whole_machine = true;
    if (active->leader == active)
        steady.leader = &steady;
    if (active->frequency && !pt_active_counter_is_clock(active)) {
        steady.period = cpu_speed / active->frequency | 1;
        steady.frequency = 0;
    }
    return pt_event_attr(&request, &steady, pt_counter_encoding(active->counter, encoding));
}

static struct pt_descriptor *open_in_ring(struct pt_perf_events *events,
                                          const struct perf_event_attr *attr, guint cpu_index,
                                          int leader_fd)
{
    GArray *descriptors = events->cpu_wide->descriptors;
    const struct pt_ring *ring = events->rings->pdata[cpu_index];
    struct pt_descriptor opened = {.cpu = (int)g_array_index(events->cpus, uint32_t, cpu_index),
                                   .leads = attr->disabled};

    opened.fd = pt_perf_event_open(attr, PT_ANY_THREAD, opened.cpu, leader_fd);
    if (opened.fd < 0)
        return NULL;
    ioctl(opened.fd, PERF_EVENT_IOC_ID, &opened.id);
    g_array_append_val(descriptors, opened);
    if (ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return NULL;
    return pt_descriptor_at(events->cpu_wide, descriptors->len - 1);
}

static bool open_side_band(struct pt_perf_events *events, guint cpu_index)
{
    struct perf_event_attr attr = pt_output_event_attr(pt_dummy_event_attr());
    const struct pt_descriptor *output = open_in_ring(events, &attr, cpu_index, -1);

    if (!output)
        return false;
    g_hash_table_insert(events->serials, GSIZE_TO_POINTER(output->id),
                        GUINT_TO_POINTER(PT_SIDE_BAND_SERIAL));
    return pt_sample_filter_add_output(events->filter, output->fd, output->cpu);
}

static bool open_counters(struct pt_perf_events *events, guint cpu_index, uint64_t cpu_speed)
{
    uint32_t cpu = g_array_index(events->cpus, uint32_t, cpu_index);
    int leader_fd = -1;

    for (guint i = 0; i < events->counters->len; i++) {
        struct pt_active_counter *active = events->counters->pdata[i];
        const struct pt_encoding *encoding = pt_encoding_on_cpu(active->counter, cpu);

        if (active->leader == active)
            leader_fd = -1;
        if (!encoding || (active->leader != active && leader_fd < 0))
            continue;

        guint index = encoding - pt_counter_encoding(active->counter, 0);
        struct perf_event_attr attr = attr_of(events, active, index, cpu_speed);
        struct pt_descriptor *opened = open_in_ring(events, &attr, cpu_index, leader_fd);
        int next_fd = events->runs_program ? pt_overflow_program_for(events->program, &attr) : -1;
        if (!opened ||
            !pt_sample_filter_add_event(events->filter, opened->fd, &attr, cpu, i, next_fd))
            return false;
        opened->active = active;
        pt_decoder_add_id(events->decoder, opened->id, active->first_cpu_wide_layout + index);
        if (leader_fd < 0)
            leader_fd = opened->fd;
    }
    return true;
}

static void add_layouts(struct pt_perf_events *events, struct pt_active_counter *active,
                        uint64_t cpu_speed)
{
    for (guint i = 0; i < active->counter->encodings->len; i++) {
        struct pt_layout layout =
            pt_active_counter_layout(active, attr_of(events, active, i, cpu_speed));

        active->first_cpu_wide_layout = pt_decoder_add_layout(events->decoder, &layout) - i;
    }
}

struct pt_error *pt_cpu_wide_open(struct pt_perf_events *events)
{
    bool side_band = events->arrangement->cpu_wide;
    uint64_t cpu_speed = cycles_per_second();
    struct pt_error *error =
        pt_sample_filter_create(events->counters->len, side_band, &events->filter);

    if (error)
        return error;
    events->cpu_wide = pt_perf_events_add_set(events);
    for (guint i = 0; i < events->counters->len; i++) {
        struct pt_active_counter *active = events->counters->pdata[i];

        if (!active->first_cpu_wide_layout)
            add_layouts(events, active, cpu_speed);
    }
    for (guint i = 0; !error && i < events->cpus->len; i++)
        if (!open_counters(events, i, cpu_speed) || (side_band && !open_side_band(events, i)))
            error = pt_error_from_errno(errno, "cannot open an event on CPU %u",
                                        g_array_index(events->cpus, uint32_t, i));
    if (error)
        pt_perf_events_close_thread(events, events->cpu_wide);
    return error;
}

static void command_on_cpu(const struct pt_thread_events *set, int cpu, unsigned long command)
{
    for (guint i = 0; i < set->descriptors->len; i++) {
        const struct pt_descriptor *descriptor = pt_descriptor_at(set, i);

        if (descriptor->cpu == cpu && descriptor->active && descriptor->leads)
            ioctl(descriptor->fd, command, 0);
    }
}

/* One CPU after another, so that each goes uncounted for as short a time as can be. */
void pt_cpu_wide_use(struct pt_perf_events *events, bool used)
{
    events->threads_rest = used;
    for (guint i = 0; i < events->cpus->len; i++) {
        int cpu = (int)g_array_index(events->cpus, uint32_t, i);

        if (!used && events->cpu_wide)
            command_on_cpu(events->cpu_wide, cpu, PERF_EVENT_IOC_DISABLE);
        for (guint k = 0; k < events->open->len; k++)
            if (events->open->pdata[k] != events->cpu_wide)
                command_on_cpu(events->open->pdata[k], cpu,
                               used ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
        if (used)
            command_on_cpu(events->cpu_wide, cpu, PERF_EVENT_IOC_ENABLE);
    }
}

void pt_cpu_wide_close(struct pt_perf_events *events)
{
    pt_cpu_wide_use(events, false);
    pt_perf_events_drain(events);
    pt_perf_events_close_thread(events, events->cpu_wide);
}
