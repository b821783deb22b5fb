#include "src/target/row_writer.h"

#include "src/base/clock.h"
#include "src/base/int_map.h"
#include "src/profile/derived.h"
#include "src/target/intervals.h"

#define OWN_TIME_INTERVAL (250 * PT_MILLISECOND)

struct waiting_metric {
    struct pt_metric metric; /* owns its name and formula */
    struct pt_error *error;  /* from the latest try */
    bool optional;
};

struct pt_row_writer {
    struct pt_profile *profile;
    struct pt_tasks *tasks;
    struct pt_int_map metrics; /* (source, counter) to a metric plus one */
    GPtrArray *waiting;        /* of struct waiting_metric */
    bool has_new_metrics;
    uint64_t time; /* the latest that has a row */
    uint64_t untimed_losses;
    uint64_t covered[PT_MAX_METRICS]; /* by the samples since its counter was last read */
    uint64_t own_time;
    uint64_t own_time_added_at;
    struct pt_intervals *intervals; /* NULL until a sample ends one */
};

static void destroy_waiting(void *data)
{
    struct waiting_metric *waiting = data;

    g_free((char *)waiting->metric.name);
    g_free((char *)waiting->metric.formula);
    pt_error_destroy(waiting->error);
    g_free(waiting);
}

struct pt_row_writer *pt_row_writer_create(struct pt_profile *profile, struct pt_tasks *tasks)
{
    struct pt_row_writer *writer = g_new0(struct pt_row_writer, 1);

    writer->profile = profile;
    writer->tasks = tasks;
    writer->waiting = g_ptr_array_new_with_free_func(destroy_waiting);
    writer->own_time = pt_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    return writer;
}

void pt_row_writer_destroy(struct pt_row_writer *writer)
{
    pt_int_map_clear(&writer->metrics);
    g_ptr_array_unref(writer->waiting);
    g_free(writer->intervals);
    g_free(writer);
}

void pt_row_writer_forget_intervals(struct pt_row_writer *writer)
{
    g_clear_pointer(&writer->intervals, g_free);
}

static void add_waiting(struct pt_row_writer *writer, const struct pt_metric *metric, bool optional)
{
    struct waiting_metric *waiting = g_new(struct waiting_metric, 1);

    *waiting = (struct waiting_metric){.metric = *metric, .optional = optional};
    waiting->metric.name = g_strdup(metric->name);
    waiting->metric.formula = g_strdup(metric->formula);
    g_ptr_array_add(writer->waiting, waiting);
    writer->has_new_metrics = true;
}

void pt_row_writer_add_metric(struct pt_row_writer *writer, const struct pt_metric *metric)
{
    add_waiting(writer, metric, false);
}

GPtrArray *pt_row_writer_waiting_metrics(const struct pt_row_writer *writer)
{
    GPtrArray *names = g_ptr_array_new();

    for (uint32_t i = 0; i < writer->waiting->len; i++)
        g_ptr_array_add(names,
                        (char *)((struct waiting_metric *)writer->waiting->pdata[i])->metric.name);
    return names;
}

static void warn(struct pt_row_writer *writer, const struct pt_error *error)
{
    pt_profile_intern_note(writer->profile,
                           &(struct pt_note){PT_NOTE_WARNING, error->cause, error->remedy});
}

static void add_ready_metrics(struct pt_row_writer *writer)
{
    for (uint32_t i = 0; i < writer->waiting->len;) {
        struct waiting_metric *waiting = writer->waiting->pdata[i];

        /* A built-in formula never takes the place of the user's, or of an earlier one. */
        bool yields = waiting->optional &&
                      pt_profile_find_metric(writer->profile, waiting->metric.name) != PT_NONE;

        pt_error_destroy(waiting->error);
        waiting->error =
            yields ? NULL : pt_profile_put_metric(writer->profile, &waiting->metric, NULL);
        if (waiting->error) {
            i++;
        } else {
            g_ptr_array_remove_index(writer->waiting, i);
            i = 0; /* it may be the operand that an earlier one lacked */
        }
    }
}

void pt_row_writer_flush_metrics(struct pt_row_writer *writer)
{
    if (!writer->has_new_metrics || !writer->metrics.count)
        return;
    writer->has_new_metrics = false;
    pt_profile_lock(writer->profile);
    g_autoptr(pt_error) error = pt_profile_put_metric(writer->profile, &PT_SAMPLES_METRIC, NULL);
    if (error)
        warn(writer, error);
    add_ready_metrics(writer);
    pt_profile_unlock(writer->profile);
}

static void put_counter(struct pt_row_writer *writer, uint32_t source, const struct pt_event *event)
{
    const struct pt_counter_event *counter = &event->counter;

    if (counter->formula) {
        struct pt_metric derived = {.name = counter->name,
                                    .formula = counter->formula,
                                    .kind = PT_METRIC_DERIVED,
                                    .unit = counter->unit};

        /* The source has already told of any operand that did not open. */
        add_waiting(writer, &derived, true);
        return;
    }

    struct pt_metric metric = {.name = counter->name,
                               .kind = PT_METRIC_EVENT,
                               .unit = counter->unit,
                               .frequency = counter->frequency,
                               .period = counter->period,
                               .precise = counter->precise,
                               .dropped = counter->dropped,
                               .counted = counter->counted,
                               .silent = counter->silent,
                               .since = counter->since,
                               .until = counter->dropped ? event->time : 0};
    uint32_t id;
    g_autoptr(pt_error) error = pt_profile_put_metric(writer->profile, &metric, &id);
    if (error)
        warn(writer, error);
    else
        pt_int_map_intern(&writer->metrics, pt_int_pair(source, counter->counter), id + 1);
    writer->has_new_metrics = true;
}

uint32_t pt_row_writer_metric_of(const struct pt_row_writer *writer, uint32_t source,
                                 uint32_t counter)
{
    return pt_int_map_get(&writer->metrics, pt_int_pair(source, counter)) - 1;
}

uint32_t pt_row_writer_agent_metric(struct pt_row_writer *writer, const char *name)
{
    pt_row_writer_flush_metrics(writer);
    pt_profile_lock(writer->profile);
    uint32_t id = pt_profile_find_metric(writer->profile, name);
    bool is_agents =
        id != PT_NONE && pt_profile_metric(writer->profile, id)->kind == PT_METRIC_AGENT;
    pt_profile_unlock(writer->profile);
    return is_agents ? id : PT_NONE;
}

void pt_row_writer_append(struct pt_row_writer *writer, enum pt_log log, struct pt_task *task,
                          struct pt_sample row)
{
    row.thread = pt_task_row(writer->tasks, task);
    pt_profile_lock(writer->profile);
    if (row.metric != PT_NONE)
        pt_profile_append(writer->profile, log, &row);
    pt_profile_unlock(writer->profile);
}

static void add_reading(struct pt_row_writer *writer, enum pt_reading reading, uint32_t thread,
                        uint32_t subject, uint64_t value, uint64_t span)
{
    struct pt_sample row = {.time = writer->time,
                            .value = value,
                            .length = span / PT_MILLISECOND * PT_MILLISECOND, /* packs better */
                            .count = 1,
                            .metric = reading,
                            .thread = thread,
                            .context = subject};

    if (value && subject != PT_NONE)
        pt_profile_append(writer->profile, PT_LOG_READINGS, &row);
}

static void add_seen_time(struct pt_row_writer *writer, struct pt_task *task, uint64_t span)
{
    pt_profile_lock(writer->profile);
    add_reading(writer, PT_READING_SEEN_TIME, task->row, 0, task->seen_time, span);
    task->seen_time = 0;
    for (guint i = 0; task->former_rows && i < task->former_rows->len; i++) {
        struct pt_former_row *former = &g_array_index(task->former_rows, struct pt_former_row, i);

        add_reading(writer, PT_READING_SEEN_TIME, former->row, 0, former->seen_time, span);
        former->seen_time = 0;
    }
    pt_profile_unlock(writer->profile);
}

/* Shares a reading among the names that the thread had since the last: by the time that their
 * samples stand for, or else by how long each was held. Returns the present name's share. */
static uint64_t add_former_cpu_time(struct pt_row_writer *writer, struct pt_task *task,
                                    uint64_t used, uint64_t span)
{
    uint64_t seen = task->seen_time, held = writer->time - MIN(task->held_since, writer->time);
    uint64_t rest = used;

    task->held_since = writer->time;
    if (!task->former_rows)
        return used;

    struct pt_former_row *first = (struct pt_former_row *)task->former_rows->data;
    struct pt_former_row *end = first + task->former_rows->len;
    for (const struct pt_former_row *former = first; former < end; former++) {
        seen += former->seen_time;
        held += former->held_time;
    }
    pt_profile_lock(writer->profile);
    for (struct pt_former_row *former = first; former < end; former++) {
        double share = seen ? (double)former->seen_time / (double)seen
                            : (double)former->held_time / (double)MAX(held, 1);
        uint64_t part = MIN((uint64_t)(share * (double)used), rest);

        add_reading(writer, PT_READING_CPU_TIME, former->row, 0, part, span);
        former->held_time = 0;
        rest -= part;
    }
    pt_profile_unlock(writer->profile);
    return rest;
}

void pt_row_writer_flush_thread(struct pt_row_writer *writer, struct pt_task *task)
{
    add_seen_time(writer, task, 0);
}

static void add_cpu_time(struct pt_row_writer *writer, const struct pt_event *event)
{
    uint64_t used = event->cpu_time.used;
    uint32_t thread = PT_NONE;

    if (event->pid) {
        struct pt_task *task = pt_tasks_get(writer->tasks, event->pid, event->tid);

        if (!event->tid && !used)
            return;
        bool knows_better = task->state_is_followed && event->cpu_time.state != PT_THREAD_STOPPED &&
                            event->cpu_time.state != PT_THREAD_EXITED;
        if (event->tid && !knows_better)
            pt_task_set_state(writer->tasks, task, event->cpu_time.state);
        thread = pt_task_row(writer->tasks, task);
        used = add_former_cpu_time(writer, task, used, event->cpu_time.span);
        /* Both at one moment, so that their ratio is right in any window. */
        add_seen_time(writer, task, event->cpu_time.span);
    }
    pt_profile_lock(writer->profile);
    add_reading(writer, PT_READING_CPU_TIME, thread, 0, used, event->cpu_time.span);
    pt_profile_unlock(writer->profile);
}

/* All at one moment, so that their difference is right in any window. */
static void add_count(struct pt_row_writer *writer, uint32_t source, const struct pt_event *event)
{
    uint32_t metric = pt_row_writer_metric_of(writer, source, event->count.counter);
    uint64_t span = event->count.span;

    if (metric == PT_NONE)
        return;
    add_reading(writer, PT_READING_COUNTED, PT_NONE, metric, event->count.value, span);
    add_reading(writer, PT_READING_COVERED, PT_NONE, metric, writer->covered[metric], span);
    add_reading(writer, PT_READING_MISSED, PT_NONE, metric, event->count.missed_time, span);
    writer->covered[metric] = 0;
}

static void apply_locked(struct pt_row_writer *writer, uint32_t source,
                         const struct pt_event *event)
{
    uint32_t metric;

    switch (event->kind) {
    case PT_EVENT_COUNTER:
        pt_row_writer_forget_intervals(writer); /* the events have been opened afresh */
        put_counter(writer, source, event);
        break;
    case PT_EVENT_COUNTER_TIME:
        metric = pt_row_writer_metric_of(writer, source, event->counter_time.counter);
        add_reading(writer, PT_READING_ENABLED, PT_NONE, metric, event->counter_time.enabled, 0);
        add_reading(writer, PT_READING_RUNNING, PT_NONE, metric, event->counter_time.running, 0);
        break;
    case PT_EVENT_COUNT:
        add_count(writer, source, event);
        break;
    case PT_EVENT_THROTTLE:
        metric = pt_row_writer_metric_of(writer, source, event->counter_time.counter);
        add_reading(writer, PT_READING_THROTTLED, PT_NONE, metric, 1, 0);
        break;
    case PT_EVENT_LOST:
        pt_row_writer_forget_intervals(writer);
        if (writer->time)
            add_reading(writer, PT_READING_LOST, PT_NONE, 0, event->lost, 0);
        else
            writer->untimed_losses += event->lost;
        break;
    case PT_EVENT_NOTE:
        pt_profile_intern_note(
            writer->profile,
            &(struct pt_note){event->note.level, event->note.text, event->note.remedy});
        break;
    case PT_EVENT_FACT:
        pt_profile_put_fact(writer->profile, event->fact.key, event->fact.value);
        break;
    default:
        break;
    }
}

void pt_row_writer_apply(struct pt_row_writer *writer, uint32_t source,
                         const struct pt_event *event)
{
    writer->time = MAX(writer->time, event->time);
    if (event->kind == PT_EVENT_CPU_TIME) {
        add_cpu_time(writer, event);
        return;
    }
    pt_profile_lock(writer->profile);
    apply_locked(writer, source, event);
    pt_profile_unlock(writer->profile);
}

/* The root, unless the sample @event reads a metric of intervals. */
static uint32_t find_interval_start(struct pt_row_writer *writer, uint32_t source,
                                    const struct pt_event *event, uint32_t context)
{
    for (uint32_t i = 1; i < event->sample.value_count; i++) {
        uint32_t metric = pt_row_writer_metric_of(writer, source, event->sample.values[i].counter);

        if (!pt_metric_is_of_intervals(writer->profile, metric))
            continue;
        writer->intervals = writer->intervals ?: g_new0(struct pt_intervals, 1);
        return pt_intervals_advance(writer->intervals, event, context);
    }
    return PT_CONTEXT_ROOT;
}

void pt_row_writer_add_sample(struct pt_row_writer *writer, uint32_t source,
                              const struct pt_event *event, struct pt_task *task,
                              struct pt_sample row, double weight)
{
    const struct pt_sample_event *sample = &event->sample;

    row.time = event->time;
    row.count = 1;
    row.thread = pt_task_row(writer->tasks, task);
    writer->time = MAX(writer->time, event->time);
    pt_profile_lock(writer->profile);

    uint32_t start = find_interval_start(writer, source, event, row.context);
    for (uint32_t i = 0; i < sample->value_count; i++) {
        row.metric = pt_row_writer_metric_of(writer, source, sample->values[i].counter);
        if (start)
            row.other_context = pt_metric_is_of_intervals(writer->profile, row.metric) ? start : 0;
        row.value = weight == 1 ? sample->values[i].value
                                : (uint64_t)(weight * (double)sample->values[i].value);
        if (row.metric != PT_NONE && weight > 0) {
            pt_profile_append(writer->profile, PT_LOG_SAMPLES, &row);
            writer->covered[row.metric] += row.value;
        }
    }
    task->seen_time += sample->run_time;
    task->run_time += sample->run_time ?: PT_MILLISECOND;
    pt_profile_unlock(writer->profile);
}

void pt_row_writer_add_state(struct pt_row_writer *writer, struct pt_task *task,
                             enum pt_thread_state state, uint64_t time, uint64_t length)
{
    struct pt_sample row = {.time = time,
                            .value = length,
                            .length = length,
                            .count = 1,
                            .metric = PT_READING_STATE,
                            .thread = pt_task_row(writer->tasks, task),
                            .context = state};

    pt_task_follow_state(writer->tasks, task, state);
    pt_profile_lock(writer->profile);
    if (time && length)
        pt_profile_append(writer->profile, PT_LOG_READINGS, &row);
    pt_profile_unlock(writer->profile);
}

void pt_row_writer_tick(struct pt_row_writer *writer, uint64_t time)
{
    writer->time = MAX(writer->time, time);
    pt_profile_lock(writer->profile);
    pt_profile_observe(writer->profile, time);
    if (time >= writer->own_time_added_at + OWN_TIME_INTERVAL) {
        uint64_t own_time = pt_clock_read(CLOCK_PROCESS_CPUTIME_ID);

        add_reading(writer, PT_READING_OWN_TIME, PT_NONE, 0, own_time - writer->own_time,
                    writer->own_time_added_at ? time - writer->own_time_added_at : 0);
        writer->own_time = own_time;
        writer->own_time_added_at = time;
    }
    pt_profile_unlock(writer->profile);
}

void pt_row_writer_close(struct pt_row_writer *writer)
{
    pt_row_writer_flush_metrics(writer);
    pt_profile_lock(writer->profile);
    add_reading(writer, PT_READING_LOST, PT_NONE, 0, writer->untimed_losses, 0);
    for (uint32_t i = 0; i < writer->waiting->len; i++) {
        const struct waiting_metric *waiting = writer->waiting->pdata[i];

        if (waiting->error && !waiting->optional)
            warn(writer, waiting->error);
    }
    pt_profile_unlock(writer->profile);
}
