#include "counters/perf/record_listener.h"

#include "counters/perf/multiplex.h"
#include "counters/perf/sampling_loop.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

static struct pt_active_counter *find_counter(const struct pt_sampling_loop *loop, uint32_t number)
{
    for (guint i = 0; i < loop->counters->len; i++)
        if (((struct pt_active_counter *)loop->counters->pdata[i])->number == number)
            return loop->counters->pdata[i];
    return NULL;
}

/* The time in a lone event's sample includes that of all its copies whose threads have ended. */
static bool reads_others_time(const struct pt_sampling_loop *loop,
                              const struct pt_listed_thread *thread)
{
    return thread && thread->has_originals && loop->thread_list.last_birth &&
           loop->request.inherits_readings && !pt_active_counter_reads_group(loop->timekeeper);
}

static uint64_t time_since_last(const struct pt_sampling_loop *loop, const struct pt_event *event,
                                const struct pt_listed_thread *thread)
{
    const struct pt_sample_event *sample = &event->sample;

    if (loop->busy_times)
        return pt_busy_time_take(loop->busy_times, event);
    if (sample->run_time && !reads_others_time(loop, thread))
        return sample->run_time;
    return pt_multiplex_time_for(loop->timekeeper, sample->values[0].value) ?: sample->run_time;
}

/* Only one counter's samples carry run time, or the same time would be seen twice. */
static uint64_t run_time_of(const struct pt_sampling_loop *loop, const struct pt_event *event,
                            const struct pt_listed_thread *thread)
{
    const struct pt_sample_event *sample = &event->sample;
    const struct pt_active_counter *keeper = loop->timekeeper;

    if (!keeper || sample->values[0].counter != keeper->number)
        return 0;
    if (pt_active_counter_is_clock(keeper))
        return sample->run_time;

    uint64_t time = time_since_last(loop, event, thread);
    const struct perf_event_attr *attr = pt_counter_attr(keeper->counter);
    if (!thread || attr->exclude_kernel == attr->exclude_user)
        return time;
    /* The time between two samples includes that at the level which the counter cannot see. */
    double user_share = pt_cpu_meter_user_share(thread->process);
    return (uint64_t)((double)time * (attr->exclude_kernel ? user_share : 1 - user_share));
}

static void warn_of_throttling(struct pt_sampling_loop *loop, uint32_t number)
{
    struct pt_active_counter *active = find_counter(loop, number);

    if (!active || active->warned_of_throttling)
        return;
    active->warned_of_throttling = true;
    pt_emit_note(&loop->output.sink, PT_NOTE_WARNING,
                 "sample less often (-F, -c), or raise kernel.perf_event_max_sample_rate",
                 "the kernel throttled %s, so its figures are too low", active->counter->name);
}

/* A thread may have inherited from a parent that had both its own events and inherited ones. Only
 * the oldest may count. @older wrote a record that newer events write too; or is 0. */
static void note_writer(struct pt_sampling_loop *loop, struct pt_listed_thread *thread,
                        uint32_t cpu, uint32_t older)
{
    pt_perf_events_note_writer(&loop->events, thread->newest_serial, cpu, older);
    if (older && thread->older_serial && older != thread->older_serial)
        pt_perf_events_note_writer(&loop->events, MAX(older, thread->older_serial), cpu, true);
    thread->older_serial = older ?: thread->older_serial;
}

void pt_listen_to_records(void *context, struct pt_event *event, uint32_t serial)
{
    struct pt_sampling_loop *loop = context;
    struct pt_listed_thread *thread = NULL;
    bool doubled = false;

    /* These name whichever thread ran at the time, and the filter does not see them. */
    if (loop->events.filter && (event->kind == PT_EVENT_LOST || event->kind == PT_EVENT_THROTTLE))
        event->pid = event->tid = 0;
    if (event->kind == PT_EVENT_LOST)
        loop->has_lost = true;
    else if (event->kind == PT_EVENT_THROTTLE)
        warn_of_throttling(loop, event->counter_time.counter);
    else
        thread = pt_thread_list_observe(&loop->thread_list, event, serial, &doubled);
    /* A birth is recorded by the parent, and does not show what the child inherited. */
    if (thread && serial && event->kind != PT_EVENT_FORK && loop->request.inherit &&
        thread->newest_serial > loop->selection.last_original)
        note_writer(loop, thread, event->cpu, doubled ? serial : 0);
    if (doubled)
        return;

    pt_cpu_wide_choice_observe(&loop->cpu_wide, event);
    if (event->kind == PT_EVENT_MAPPING)
        pt_lost_mappings_note(loop->lost_mappings, event);
    if (loop->busy_times && event->kind == PT_EVENT_SWITCH)
        pt_busy_time_switch(loop->busy_times, event);
    if (event->kind == PT_EVENT_SAMPLE) {
        loop->has_sampled = true;
        event->sample.run_time = event->tid ? run_time_of(loop, event, thread) : 0;
        if (thread) {
            pt_cpu_meter_count_sample(thread, event->sample.run_time);
            pt_stack_top_trim(&thread->stack_top, event);
        }
    } else if (thread && event->kind == PT_EVENT_EXEC) {
        thread->stack_top = (struct pt_stack_top){0};
        if (loop->thread_list.target == PT_TARGET_LAUNCH)
            loop->switches.launched_at =
                MIN(loop->switches.launched_at ?: PT_TIME_END, event->time);
    } else if (!thread && (event->kind == PT_EVENT_SWITCH || event->kind == PT_EVENT_FORK)) {
        return; /* an idle CPU, or the offspring of a thread that was chosen alone */
    }
    loop->output.sink.emit(&loop->output.sink, event);
}
