#include "counters/live/multiplex.h"

#include "counters/live/channels.h"
#include "counters/live/emit.h"
#include "src/base/clock.h"

/* Long beside the few milliseconds for which the kernel gives each group its turn. */
#define MEMORY (1000.0 * PT_MILLISECOND)
#define ENOUGH_TO_JUDGE (50 * PT_MILLISECOND)
#define LONG_SILENCE PT_SECOND
#define SHORTEST_SILENCE (5 * PT_MILLISECOND) /* at the end of a run */
#define WHILE_SHARED (50 * PT_MILLISECOND)
#define WHILE_ALONE (250 * PT_MILLISECOND)

/* The descriptors of one counter are read one after another, which leaves a little slack. */
#define FULL_SHARE 0.995

static bool needs_hardware(const GPtrArray *channels, const struct pt_channel *leader)
{
    for (guint i = 0; i < channels->len; i++) {
        const struct pt_channel *channel = channels->pdata[i];

        if (channel->leader == leader && pt_channel_is_hardware(channel))
            return true;
    }
    return false;
}

/* An event of one kind of core does not happen on the others: there is nothing to make up for. */
static bool exists_on_every_cpu(const struct pt_taps *taps, const struct pt_channel *leader)
{
    for (guint i = 0; i < taps->cpus->len; i++)
        if (!pt_request_encoding_on(leader->counter, g_array_index(taps->cpus, uint32_t, i)))
            return false;
    return true;
}

double pt_multiplex_scale(const struct pt_taps *taps, const struct pt_channel *channel,
                          double enabled, double running)
{
    bool shared = running > 0 && running < enabled * FULL_SHARE &&
                  needs_hardware(taps->channels, channel->leader);

    return shared && exists_on_every_cpu(taps, channel) ? enabled / running : 1;
}

static void report_time(const struct pt_channel *channel, uint64_t enabled, uint64_t running,
                        struct pt_sink *sink)
{
    if (enabled)
        sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_COUNTER_TIME,
                                            .time = pt_now(),
                                            .counter_time = {channel->number, enabled, running}});
}

static uint64_t advance(uint64_t *reported, uint64_t total)
{
    uint64_t increment = total > *reported ? total - *reported : 0;

    *reported += increment;
    return increment;
}

static void warn_if_starved(struct pt_channel *leader, uint64_t patience, struct pt_sink *sink)
{
    bool never_ran = !leader->reported.running && leader->reported.enabled >= patience;

    if (leader->warned_of_starving || !(never_ran || leader->evicted))
        return;
    leader->warned_of_starving = true;
    pt_emit_note(sink, PT_NOTE_WARNING,
                 "use smaller groups, or free a counter: sudo sysctl kernel.nmi_watchdog=0",
                 "%s%s %s: %s", leader->has_followers ? "the group of " : "", leader->counter->name,
                 leader->evicted ? "is pinned, and has stopped" : "never runs",
                 leader->counter->cores && !leader->evicted
                     ? "the program stays on other kinds of core, or too few counters are free"
                     : "this CPU has too few free counters for it");
}

/* Returns the scale. */
static double measure_channel(struct pt_taps *taps, struct pt_channel *channel,
                              struct pt_sink *sink)
{
    struct pt_tally total = pt_taps_tally(taps, channel);
    uint64_t enabled = advance(&channel->reported.enabled, total.enabled);
    uint64_t running = advance(&channel->reported.running, total.running);
    uint64_t count = advance(&channel->reported.count, total.count);
    double kept = MEMORY / (MEMORY + (double)enabled);

    channel->recent_enabled = channel->recent_enabled * kept + (double)enabled;
    channel->recent_running = channel->recent_running * kept + (double)running;
    channel->recent_count = channel->recent_count * kept + (double)count;
    if (channel->recent_running >= channel->recent_enabled * FULL_SHARE)
        running = enabled;

    double scale =
        pt_multiplex_scale(taps, channel, channel->recent_enabled, channel->recent_running);
    report_time(channel, enabled, MIN(running, enabled), sink);
    if (channel->leader == channel)
        warn_if_starved(channel, 2 * ENOUGH_TO_JUDGE, sink);
    for (guint i = 0; i < channel->counter->encodings->len; i++)
        pt_decoder_scale(taps->decoder, channel->first_layout + i, scale);
    return scale;
}

uint64_t pt_multiplex_measure(struct pt_taps *taps, struct pt_sink *sink)
{
    uint64_t pause = WHILE_ALONE;
    /* A fixed pause would keep step with the kernel's turns, and always catch one group ahead. */
    uint64_t while_shared = (uint64_t)(WHILE_SHARED * g_random_double_range(0.5, 1.5));

    for (guint i = 0; i < taps->channels->len; i++) {
        struct pt_channel *channel = taps->channels->pdata[i];

        if (!needs_hardware(taps->channels, channel->leader))
            continue;
        if (measure_channel(taps, channel, sink) > 1)
            pause = MIN(pause, while_shared);
        if (channel->reported.enabled < ENOUGH_TO_JUDGE)
            pause = 0;
    }
    return pause;
}

void pt_multiplex_judge_silence(const GPtrArray *channels, bool at_end, struct pt_sink *sink)
{
    for (guint i = 0; i < channels->len; i++) {
        struct pt_channel *channel = channels->pdata[i];
        const struct pt_tally *total = &channel->reported;

        if (at_end && channel->leader == channel)
            warn_if_starved(channel, SHORTEST_SILENCE, sink);
        if (pt_channel_is_hardware(channel))
            pt_channel_set_silent(channel,
                                  !total->count &&
                                      total->running >= (at_end ? SHORTEST_SILENCE : LONG_SILENCE),
                                  sink);
    }
}

void pt_multiplex_report_software(const GPtrArray *channels, uint64_t cpu_time,
                                  struct pt_sink *sink)
{
    for (guint i = 0; i < channels->len; i++) {
        const struct pt_channel *channel = channels->pdata[i];

        if (!needs_hardware(channels, channel->leader))
            report_time(channel, cpu_time, cpu_time, sink);
    }
}

uint64_t pt_multiplex_time_for(const struct pt_channel *leader, uint64_t value)
{
    if (leader->recent_count < 1)
        return 0;
    return (uint64_t)((double)value * leader->recent_running / leader->recent_count);
}
