#include "counters/perf/multiplex.h"

#include "counters/threads/cpu_time.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

/* Long beside the few milliseconds for which the kernel gives each group its turn. */
#define MEMORY (1000.0 * PT_MILLISECOND)
#define ENOUGH_TO_JUDGE (50 * PT_MILLISECOND)
#define LONG_SILENCE PT_SECOND
#define SHORTEST_SILENCE (5 * PT_MILLISECOND) /* at the end of a run */
#define WHILE_SHARED (50 * PT_MILLISECOND)
#define WHILE_ALONE (250 * PT_MILLISECOND)

/* The descriptors of one counter are read one after another, which leaves a little slack. */
#define FULL_SHARE 0.995

static bool needs_hardware(const GPtrArray *counters, const struct pt_active_counter *leader)
{
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];

        if (active->leader == leader && pt_active_counter_is_hardware(active))
            return true;
    }
    return false;
}

/* An event of one kind of core does not happen on the others: there is nothing to make up for. */
static bool exists_on_every_cpu(const struct pt_perf_events *events,
                                const struct pt_active_counter *leader)
{
    for (guint i = 0; i < events->cpus->len; i++)
        if (!pt_encoding_on_cpu(leader->counter, g_array_index(events->cpus, uint32_t, i)))
            return false;
    return true;
}

double pt_multiplex_scale(const struct pt_perf_events *events,
                          const struct pt_active_counter *active, double enabled, double running)
{
    bool shared = running > 0 && running < enabled * FULL_SHARE &&
                  needs_hardware(events->counters, active->leader);

    return shared && exists_on_every_cpu(events, active) ? enabled / running : 1;
}

static void report_time(const struct pt_active_counter *active, uint64_t enabled, uint64_t running,
                        struct pt_sink *sink)
{
    if (enabled)
        sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_COUNTER_TIME,
                                            .time = pt_now(),
                                            .counter_time = {active->number, enabled, running}});
}

static uint64_t advance(uint64_t *reported, uint64_t total)
{
    uint64_t increment = pt_excess(total, *reported);

    *reported += increment;
    return increment;
}

static void warn_if_starved(struct pt_active_counter *leader, uint64_t patience,
                            struct pt_sink *sink)
{
    bool never_ran = !leader->reported.running && leader->reported.enabled >= patience;

    /* On other kinds of core, a group runs without the leader that only counts. */
    if (leader->is_read && leader->counter->cores)
        return;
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
static double measure_counter(struct pt_perf_events *events, struct pt_active_counter *active,
                              struct pt_sink *sink)
{
    struct pt_counter_totals total = pt_perf_events_read(events, active);
    uint64_t enabled = advance(&active->reported.enabled, total.enabled);
    uint64_t running = advance(&active->reported.running, total.running);
    uint64_t count = advance(&active->reported.count, total.count);
    double kept = MEMORY / (MEMORY + (double)enabled);

    active->recent_enabled = active->recent_enabled * kept + (double)enabled;
    active->recent_running = active->recent_running * kept + (double)running;
    active->recent_count = active->recent_count * kept + (double)count;
    if (active->recent_running >= active->recent_enabled * FULL_SHARE)
        running = enabled;

    double scale =
        pt_multiplex_scale(events, active, active->recent_enabled, active->recent_running);
    report_time(active, enabled, MIN(running, enabled), sink);
    if (active->leader == active)
        warn_if_starved(active, 2 * ENOUGH_TO_JUDGE, sink);
    for (guint i = 0; i < active->counter->encodings->len; i++) {
        pt_decoder_scale(events->decoder, active->first_layout + i, scale);
        if (active->first_cpu_wide_layout)
            pt_decoder_scale(events->decoder, active->first_cpu_wide_layout + i, scale);
    }
    return scale;
}

uint64_t pt_multiplex_measure(struct pt_perf_events *events, struct pt_sink *sink)
{
    uint64_t pause = WHILE_ALONE;
    /* A fixed pause would keep step with the kernel's turns, and always catch one group ahead. */
    uint64_t while_shared = (uint64_t)(WHILE_SHARED * g_random_double_range(0.5, 1.5));

    for (guint i = 0; i < events->counters->len; i++) {
        struct pt_active_counter *active = events->counters->pdata[i];

        if (!needs_hardware(events->counters, active->leader))
            continue;
        if (measure_counter(events, active, sink) > 1)
            pause = MIN(pause, while_shared);
        if (active->recent_enabled < ENOUGH_TO_JUDGE)
            pause = 0;
    }
    return pause;
}

void pt_multiplex_forget_shares(struct pt_perf_events *events, struct pt_sink *sink)
{
    pt_multiplex_measure(events, sink);
    for (guint i = 0; i < events->counters->len; i++) {
        struct pt_active_counter *active = events->counters->pdata[i];

        active->recent_enabled = active->recent_running = active->recent_count = 0;
    }
}

void pt_multiplex_judge_silence(const GPtrArray *counters, bool at_end, struct pt_sink *sink)
{
    for (guint i = 0; i < counters->len; i++) {
        struct pt_active_counter *active = counters->pdata[i];
        const struct pt_counter_totals *total = &active->reported;

        if (at_end && active->leader == active)
            warn_if_starved(active, SHORTEST_SILENCE, sink);
        if (pt_active_counter_is_hardware(active) && !active->counter->may_stay_zero &&
            !active->counter->auxiliary)
            pt_active_counter_set_silent(
                active,
                !total->count && total->running >= (at_end ? SHORTEST_SILENCE : LONG_SILENCE),
                sink);
    }
}

void pt_multiplex_report_software(const GPtrArray *counters, uint64_t cpu_time,
                                  struct pt_sink *sink)
{
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];

        if (!needs_hardware(counters, active->leader))
            report_time(active, cpu_time, cpu_time, sink);
    }
}

uint64_t pt_multiplex_time_for(const struct pt_active_counter *leader, uint64_t value)
{
    if (leader->recent_count < 1)
        return 0;
    return (uint64_t)((double)value * leader->recent_running / leader->recent_count);
}
