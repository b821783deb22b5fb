#include "src/pipeline/short_threads.h"

#include <inttypes.h>

#include "src/base/clock.h"

#define CHECK_INTERVAL PT_SECOND
#define FEW_THREADS 10
#define FEW_LOSSES 20
#define NOTABLE_GAP 0.2
#define NOTABLE_TIME (20 * PT_MILLISECOND) /* children's time comes in steps of 10 ms */
#define NOTABLE_EVENTS 100
#define SAMPLES_PER_THREAD 4
#define HIGHEST_ADVISED_FREQUENCY 20000 /* beyond it, sampling is much of what is sampled */

#define REASON "threads or processes end before their next sample"

/* The time between a busy thread's samples, or 0 if that is not fixed. */
static uint64_t interval_of(const struct pt_metric *metric)
{
    if (metric->frequency)
        return PT_SECOND / metric->frequency;
    return metric->unit == PT_UNIT_NANOSECONDS ? metric->period : 0;
}

static void observe_exit(struct pt_short_threads *threads, const struct pt_target *target,
                         const struct pt_event *event)
{
    const struct pt_task *task = pt_tasks_get(target->tasks, event->pid, event->tid);

    if (!task->birth_time || task->state == PT_THREAD_EXITED)
        return;
    threads->ended++;
    pt_profile_lock(target->profile);
    if (pt_profile_count(target->profile, PT_TABLE_METRICS))
        threads->unfinished +=
            MIN(event->time - task->birth_time, interval_of(pt_profile_metric(target->profile, 0)));
    pt_profile_unlock(target->profile);
}

static void observe_sample(struct pt_short_threads *threads, const struct pt_target *target,
                           const struct pt_sample_event *sample)
{
    threads->samples++;
    threads->seen_time += sample->run_time;
    for (uint32_t i = 0; i < sample->value_count; i++) {
        uint32_t metric = pt_row_writer_metric_of(target->rows, 0, sample->values[i].counter);

        if (metric != PT_NONE)
            threads->metrics[metric].sampled += sample->values[i].value;
    }
}

void pt_short_threads_observe(struct pt_short_threads *threads, const struct pt_target *target,
                              const struct pt_event *event)
{
    uint32_t metric;

    switch (event->kind) {
    case PT_EVENT_SAMPLE:
        observe_sample(threads, target, &event->sample);
        break;
    case PT_EVENT_EXIT:
        observe_exit(threads, target, event);
        break;
    case PT_EVENT_CPU_TIME:
        threads->cpu_time += event->cpu_time.used;
        break;
    case PT_EVENT_FACT:
        threads->is_remedied |= g_str_equal(event->fact.key, "cpu-wide");
        break;
    case PT_EVENT_LOST:
        threads->lost += event->lost;
        break;
    case PT_EVENT_COUNT:
        metric = pt_row_writer_metric_of(target->rows, 0, event->count.counter);
        if (metric != PT_NONE)
            threads->metrics[metric].counted += event->count.value;
        break;
    case PT_EVENT_THROTTLE:
        metric = pt_row_writer_metric_of(target->rows, 0, event->counter_time.counter);
        if (metric != PT_NONE)
            threads->metrics[metric].throttled = true;
        break;
    default:
        break;
    }
}

/* What @sampled leaves of @whole, or 0 if that is little. */
static uint64_t notable_gap(uint64_t whole, uint64_t sampled, uint64_t least)
{
    uint64_t gap = whole - MIN(sampled, whole);

    return gap > least && (double)gap > NOTABLE_GAP * (double)whole ? gap : 0;
}

static void check_time(struct pt_short_threads *threads, struct pt_profile *profile)
{
    const struct pt_metric *first = pt_profile_metric(profile, 0);
    uint64_t gap = notable_gap(threads->cpu_time, threads->seen_time, NOTABLE_TIME);

    /* Otherwise the gap is mostly something else, such as time in the kernel. */
    if (threads->told_of_time || !gap || threads->unfinished < gap / 4 ||
        !(threads->seen_time || first->unit == PT_UNIT_NANOSECONDS))
        return;

    uint64_t present = PT_SECOND / MAX(interval_of(first), 1);
    uint64_t each = MAX(MIN(gap, threads->unfinished) / threads->ended, 1);
    uint64_t wanted = MIN(SAMPLES_PER_THREAD * PT_SECOND / each, HIGHEST_ADVISED_FREQUENCY);
    g_autofree char *faster =
        g_strdup_printf("sample more often, with -F %" PRIu64 "; or ", (wanted + 99) / 100 * 100);
    g_autofree char *remedy = g_strconcat(
        wanted > present ? faster : "",
        "sample on every CPU, with the default events: sudo prof-top --cpu-wide always", NULL);

    threads->told_of_time = true;
    pt_profile_intern_note(
        profile,
        &(struct pt_note){PT_NOTE_WARNING, "much CPU time is not sampled: " REASON, remedy});
}

static void check_metric(struct pt_short_threads *threads, struct pt_profile *profile, uint32_t id)
{
    const struct pt_metric *metric = pt_profile_metric(profile, id);
    uint64_t gap =
        notable_gap(threads->metrics[id].counted, threads->metrics[id].sampled, NOTABLE_EVENTS);
    uint64_t each = gap / threads->ended;

    if (!each || threads->metrics[id].told || threads->metrics[id].throttled ||
        metric->unit == PT_UNIT_NANOSECONDS || (threads->told_of_time && metric->frequency) ||
        !(metric->frequency || metric->period > each / 2))
        return;

    g_autofree char *text = g_strdup_printf("many %s are not sampled: " REASON, metric->name);
    g_autofree char *remedy = g_strdup_printf("sample with a short, fixed period: -c %" PRIu64,
                                              MAX(each / SAMPLES_PER_THREAD, 1));
    threads->metrics[id].told = true;
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, text, remedy});
}

void pt_short_threads_check(struct pt_short_threads *threads, struct pt_profile *profile,
                            uint64_t time)
{
    threads->checked_at = threads->checked_at ?: time;
    /* Amid losses, a higher rate would be the wrong advice. */
    if (threads->is_remedied || threads->ended < FEW_THREADS ||
        threads->lost > MAX(threads->samples / 10, FEW_LOSSES) ||
        (time != PT_TIME_END && time < threads->checked_at + CHECK_INTERVAL))
        return;
    threads->checked_at = time;
    pt_profile_lock(profile);

    uint32_t count = pt_profile_count(profile, PT_TABLE_METRICS);
    /* For the machine or a control group, the counters belong to the CPUs, and lose nothing when a
     * thread ends. */
    if (count && !*pt_profile_find_fact(profile, "target")) {
        check_time(threads, profile);
        for (uint32_t id = 0; id < count; id++)
            check_metric(threads, profile, id);
    }
    pt_profile_unlock(profile);
}
