/* What a sample weighs: its period, or how far its counters have come since the last one. */
#include "counters/events/attr.h"
#include "counters/records/internal.h"
#include "src/base/clock.h"

/* A total that has fallen was started afresh. */
static uint64_t advance(uint64_t *previous, uint64_t total)
{
    uint64_t increment = total >= *previous ? total - *previous : total;

    *previous = total;
    return increment;
}

static uint64_t scaled(uint64_t value, double scale)
{
    double product = (double)value * scale + 0.5;

    return scale == 1 || !(product >= 0 && product < 0x1p63) ? value : (uint64_t)product;
}

static struct pt_stream_totals *find_totals(struct pt_decoder *decoder, const struct layout *layout,
                                            uint64_t id, const struct pt_event *event)
{
    uint32_t tid = layout->given.attr.inherit ? event->tid : PT_EVERY_THREAD;

    return pt_running_totals_find(decoder->totals, id, tid, event->time);
}

static void add_followers(struct pt_decoder *decoder, const struct layout *leader,
                          const struct reading *reading, double scale, struct pt_event *event)
{
    for (uint32_t member = 0; member < reading->member_count; member++) {
        uint64_t id = reading->members[member].id;
        const struct layout *layout = pt_decoder_find_layout(decoder, id);

        if (!layout || layout == leader || layout->given.counter == PT_NO_COUNTER ||
            event->sample.value_count == PT_MAX_GROUP)
            continue;
        /* A member that samples by itself would be counted twice. */
        if (layout->given.attr.sample_period)
            continue;

        struct pt_stream_totals *totals = find_totals(decoder, leader, id, event);
        decoder->values[event->sample.value_count++] = (struct pt_counter_value){
            .counter = layout->given.counter,
            .value = scaled(advance(&totals->count, reading->members[member].count), scale),
        };
    }
}

/* The index among the members of the event that overflowed. */
static uint32_t own_member(const struct reading *reading)
{
    for (uint32_t member = 0; member < reading->member_count; member++) {
        if (reading->members[member].id == reading->id)
            return member;
    }
    return 0;
}

static void weigh_by_reading(struct pt_decoder *decoder, const struct layout *layout,
                             const struct reading *reading, struct pt_event *event)
{
    uint32_t own = own_member(reading);
    struct pt_stream_totals *totals = find_totals(decoder, layout, reading->members[own].id, event);
    uint64_t enabled = advance(&totals->enabled, reading->enabled);
    uint64_t running = advance(&totals->running, reading->running);
    uint64_t count = advance(&totals->count, reading->members[own].count);
    double scale = layout->scale;

    /* What lost samples stood for is not this one's. Its period is one of the last two given. */
    if (totals->losses != decoder->losses && reading->member_count == 1 && reading->period > 1) {
        uint64_t own_count = MIN(count, MAX(reading->period, totals->period));

        running = count ? scaled(running, (double)own_count / (double)count) : running;
        enabled = count ? scaled(enabled, (double)own_count / (double)count) : enabled;
        count = own_count;
    }
    totals->losses = decoder->losses;
    totals->period = reading->period;
    totals->time = event->time;
    if (layout->given.scale_by_times && running && enabled > running)
        scale *= (double)enabled / (double)running;
    decoder->values[0].value =
        scaled(layout->given.weigh_by_period ? reading->period : count, scale);
    if (layout->given.tracks_time)
        event->sample.run_time = scaled(running, scale);
    add_followers(decoder, layout, reading, scale, event);
}

/* The kernel reaches a frequency by way of a burst of short periods, which stand for less. */
static uint64_t estimate_run_time(struct pt_decoder *decoder, const struct layout *layout,
                                  const struct reading *reading, const struct pt_event *event)
{
    struct pt_stream_totals *totals = find_totals(decoder, layout, reading->id, event);
    uint64_t nominal = scaled(PT_SECOND / layout->given.attr.sample_freq, layout->scale);
    uint64_t elapsed = advance(&totals->time, event->time);

    return elapsed ? MIN(nominal, elapsed) : nominal;
}

/* Software events and x86 start the next period before they write the sample, and give that one. */
static uint64_t previous_period(struct pt_decoder *decoder, const struct layout *layout,
                                const struct reading *reading, const struct pt_event *event)
{
    struct pt_stream_totals *totals = find_totals(decoder, layout, reading->id, event);
    uint64_t previous = totals->period ?: reading->period;

    totals->period = reading->period;
    return previous;
}

void pt_decoder_weigh(struct pt_decoder *decoder, const struct layout *layout,
                      const struct reading *reading, struct pt_event *event)
{
    const struct perf_event_attr *attr = &layout->given.attr;
    struct pt_sample_event *sample = &event->sample;

    sample->values = decoder->values;
    sample->value_count = 1;
    decoder->values[0].counter = layout->given.counter;
    decoder->values[0].value = scaled(reading->period, layout->scale);
    if (reading->member_count)
        weigh_by_reading(decoder, layout, reading, event);
    else if (layout->given.late_period && attr->freq)
        decoder->values[0].value =
            scaled(previous_period(decoder, layout, reading, event), layout->scale);

    if (!layout->given.tracks_time)
        return;
    if (pt_attr_is_clock(attr))
        sample->run_time = decoder->values[0].value;
    else if (!reading->running && attr->freq && attr->sample_freq)
        sample->run_time = estimate_run_time(decoder, layout, reading, event);
}
