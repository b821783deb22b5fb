#include "counters/live/count.h"

#include "counters/live/multiplex.h"
#include "src/base/clock.h"

/* A clock ticks on through idle time and excluded levels: only its samples leave those out. */
bool pt_count_is_meaningful(const struct pt_request *request, const struct pt_channel *channel)
{
    const struct perf_event_attr *attr = pt_channel_selector(channel);
    bool one_level = channel->counter->levels_named && (attr->exclude_kernel || attr->exclude_user);

    return !pt_channel_is_clock(channel) || !(request->whole_machine || one_level);
}

static uint64_t excess(uint64_t amount, uint64_t base)
{
    return amount > base ? amount - base : 0;
}

/* A total falls back when a tap turns out to be redundant. What was reported too soon then comes
 * off the following increments. */
static uint64_t take_increment(const struct pt_taps *taps, struct pt_channel *channel,
                               const struct pt_tally *total)
{
    struct pt_tally *taken = &channel->taken;
    struct pt_tally added = {excess(total->enabled, taken->enabled),
                             excess(total->running, taken->running),
                             excess(total->count, taken->count)};

    /* Time without a turn on the PMU is scaled together with the next turn. */
    if (!added.running && !added.count)
        return 0;
    taken->enabled += added.enabled;
    taken->running += added.running;
    taken->count += added.count;

    double scale = pt_multiplex_scale(taps, channel, (double)added.enabled, (double)added.running);
    return scale == 1 ? added.count : (uint64_t)(scale * (double)added.count);
}

static void report_channel(struct pt_taps *taps, struct pt_channel *channel,
                           const struct pt_count_interval *interval, struct pt_sink *sink)
{
    struct pt_tally total = pt_taps_tally(taps, channel);
    struct pt_event event = {.kind = PT_EVENT_COUNT, .time = pt_now()};
    uint64_t followed = excess(total.enabled, channel->followed);

    event.count.counter = channel->number;
    event.count.value = take_increment(taps, channel, &total);
    event.count.span = event.time - MAX(interval->since, channel->since);
    /* Otherwise the two differ only by the end of each exit, which no counter can follow. */
    if (interval->has_holes || channel->evicted) {
        /* The scheduler's clocks lag by up to a tick, so a surplus waits for the next interval. */
        followed = MIN(followed, interval->cpu_time);
        event.count.missed_time = interval->cpu_time - followed;
    }
    channel->followed += followed;
    sink->emit(sink, &event);
}

void pt_count_report(struct pt_taps *taps, struct pt_count_interval *interval, struct pt_sink *sink)
{
    for (guint i = 0; i < taps->channels->len; i++) {
        struct pt_channel *channel = taps->channels->pdata[i];

        if (channel->counted)
            report_channel(taps, channel, interval, sink);
    }
    *interval = (struct pt_count_interval){.since = pt_now()};
}
