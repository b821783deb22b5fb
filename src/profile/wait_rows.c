#include "src/profile/wait_rows.h"

#include "src/profile/waiting.h"

/* A user's formula may have one of these names in an older recording. */
static uint32_t find_measured(const struct pt_profile *profile, const char *name)
{
    uint32_t id = pt_profile_find_metric(profile, name);

    return id != PT_NONE && pt_profile_metric(profile, id)->kind == PT_METRIC_AGENT ? id : PT_NONE;
}

struct pt_wait_metrics pt_wait_metrics_find(const struct pt_profile *profile)
{
    struct pt_wait_metrics metrics = {PT_NONE, find_measured(profile, PT_WALL_METRIC),
                                      find_measured(profile, PT_RUN_QUEUE_METRIC),
                                      find_measured(profile, PT_OFF_CPU_METRIC)};

    if (metrics.wall != PT_NONE)
        metrics.path = find_measured(profile, PT_CRITICAL_PATH_METRIC);
    return metrics;
}

bool pt_wait_metric_is_aside(const struct pt_profile *profile, uint32_t id, uint32_t ranking)
{
    if (pt_profile_metric(profile, id)->kind != PT_METRIC_AGENT ||
        pt_profile_metric(profile, ranking)->kind == PT_METRIC_AGENT)
        return false;

    struct pt_wait_metrics metrics = pt_wait_metrics_find(profile);
    return metrics.wall != PT_NONE && (id == metrics.path || id == metrics.wall ||
                                       id == metrics.run_queue || id == metrics.off_cpu);
}

enum pt_wait_row_kind pt_wait_row_kind(const struct pt_wait_metrics *metrics,
                                       const struct pt_sample *row)
{
    if (row->metric == metrics->path && !row->other_thread)
        return PT_WAIT_ROW_EXCLUSION;
    if (row->metric == metrics->path)
        return row->context == PT_CONTEXT_ROOT ? PT_WAIT_ROW_WAKE_UP : PT_WAIT_ROW_EXPECTATION;
    return row->other_thread || row->metric == metrics->wall ? PT_WAIT_ROW_SETTLED
                                                             : PT_WAIT_ROW_WAIT;
}

/* As the log keeps times. */
static uint64_t rounded(uint64_t time)
{
    return time - time % PT_MICROSECOND;
}

struct pt_sample pt_row_of_wake_up(const struct pt_wait_metrics *metrics,
                                   const struct pt_wake_up *wake_up)
{
    uint64_t time = rounded(wake_up->time);

    return (struct pt_sample){time,
                              .value = time - MIN(wake_up->counted_from, time),
                              .length = time - rounded(wake_up->left_at),
                              .count = 1,
                              .metric = metrics->path,
                              .other_thread = wake_up->waker + 1};
}

struct pt_wake_up pt_wake_up_of_row(const struct pt_sample *row)
{
    return (struct pt_wake_up){row->time, row->time - MIN(row->value, row->time),
                               row->other_thread - 1, row->time - MIN(row->length, row->time)};
}

struct pt_sample pt_row_of_wait(const struct pt_wait_metrics *metrics, bool queued,
                                uint32_t context, uint64_t begin, uint64_t end)
{
    return (struct pt_sample){end, .length = end - begin, .count = 1,
                              .metric = queued ? metrics->run_queue : metrics->off_cpu,
                              .context = context};
}

struct pt_sample pt_row_of_exclusion(const struct pt_wait_metrics *metrics, uint64_t time,
                                     uint64_t counted_from)
{
    time = MAX(rounded(time), counted_from);
    return (struct pt_sample){time, time - counted_from, .count = 1, .metric = metrics->path};
}

struct pt_sample pt_row_of_expectation(const struct pt_wait_metrics *metrics, uint32_t context,
                                       uint64_t time, uint32_t child)
{
    return (struct pt_sample){time, .count = 1, .metric = metrics->path, .context = context,
                              .other_thread = child + 1};
}

struct pt_sample pt_row_of_main_thread(const struct pt_wait_metrics *metrics, uint32_t thread,
                                       uint64_t time, uint64_t length)
{
    return (struct pt_sample){time, .length = length, .count = 1, .metric = metrics->wall,
                              .other_thread = thread + 1};
}
