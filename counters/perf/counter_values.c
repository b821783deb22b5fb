#include "counters/perf/counter_values.h"

#include "counters/perf/multiplex.h"
#include "counters/threads/cpu_time.h"
#include "src/base/clock.h"

/* A clock ticks on through idle time and excluded levels: only its samples leave those out. */
bool pt_count_is_meaningful(const struct pt_request *request,
                            const struct pt_active_counter *active)
{
    const struct perf_event_attr *attr = pt_counter_attr(active->counter);
    bool one_level = active->counter->levels_named && (attr->exclude_kernel || attr->exclude_user);

    if (active->counter->only_accesses)
        return false; /* it counts all operations */
    return !pt_active_counter_is_clock(active) ||
           !((request->whole_machine && !request->in_cgroup) || one_level);
}

/* A total falls back when a thread's events turn out to be redundant. What was reported too soon
 * then comes off the following increments. */
static uint64_t take_increment(const struct pt_perf_events *events,
                               struct pt_active_counter *active,
                               const struct pt_counter_totals *total)
{
    struct pt_counter_totals *taken = &active->taken;
    struct pt_counter_totals added = {pt_excess(total->enabled, taken->enabled),
                                      pt_excess(total->running, taken->running),
                                      pt_excess(total->count, taken->count)};

    /* Time without a turn on the PMU is scaled together with the next turn. */
    if (!added.running && !added.count)
        return 0;
    taken->enabled += added.enabled;
    taken->running += added.running;
    taken->count += added.count;

    double scale = pt_multiplex_scale(events, active, (double)added.enabled, (double)added.running);
    return scale == 1 ? added.count : (uint64_t)(scale * (double)added.count);
}

static void report_counter(struct pt_perf_events *events, struct pt_active_counter *active,
                           const struct pt_count_interval *interval, struct pt_sink *sink)
{
    struct pt_counter_totals total = pt_perf_events_read(events, active);
    struct pt_event event = {.kind = PT_EVENT_COUNT, .time = pt_now()};
    uint64_t followed = pt_excess(total.enabled, active->followed);

    event.count.counter = active->number;
    event.count.value = take_increment(events, active, &total);
    event.count.span = event.time - MAX(interval->since, active->since);
    /* Otherwise the two differ only by the end of each exit, which no counter can follow. */
    if (interval->has_holes || active->evicted) {
        /* The scheduler's clocks lag by up to a tick, so a surplus waits for the next interval. */
        followed = MIN(followed, interval->cpu_time);
        event.count.missed_time = interval->cpu_time - followed;
    }
    active->followed += followed;
    sink->emit(sink, &event);
}

void pt_count_report(struct pt_perf_events *events, struct pt_count_interval *interval,
                     struct pt_sink *sink)
{
    for (guint i = 0; i < events->counters->len; i++) {
        struct pt_active_counter *active = events->counters->pdata[i];

        if (active->counted)
            report_counter(events, active, interval, sink);
    }
    *interval = (struct pt_count_interval){.since = pt_now()};
}
