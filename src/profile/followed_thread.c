/* Chooses the thread whose critical path a filter asks for. */
#include "src/profile/critical_path.h"

static void count_samples(void *counts, const struct pt_sample *rows, size_t count)
{
    for (const struct pt_sample *row = rows; row < rows + count; row++)
        ((uint64_t *)counts)[row->thread] += row->metric == 0 ? row->count : 0;
}

static bool is_candidate(const struct pt_filter *filter, const struct pt_profile *profile,
                         uint32_t id)
{
    const struct pt_thread *thread = pt_profile_thread(profile, id);

    if (!pt_filter_takes_thread(filter, profile, id))
        return false;
    /* A process stands for its main thread. */
    return filter->thread != PT_NONE || filter->thread_name ||
           thread->tid == pt_profile_process(profile, thread->process)->pid;
}

void pt_filter_follow(struct pt_filter *filter, const struct pt_profile *profile)
{
    if (pt_filter_takes_thread(filter, profile, PT_NONE))
        return;

    uint32_t threads = pt_profile_count(profile, PT_TABLE_THREADS), best = PT_NONE;
    g_autofree uint64_t *counts = g_new0(uint64_t, threads + 1);

    if (filter->thread_name)
        pt_profile_scan(profile, PT_LOG_SAMPLES, filter->from, filter->to, count_samples, counts);
    for (uint32_t id = 0; id < threads; id++) {
        if (is_candidate(filter, profile, id) && (best == PT_NONE || counts[id] > counts[best]))
            best = id;
    }
    if (best == PT_NONE)
        return;
    filter->followed = best;
    filter->thread = filter->process = PT_NONE;
    filter->thread_name = filter->program = NULL;
}

void pt_filter_follow_for(struct pt_filter *filter, const struct pt_profile *profile,
                          uint32_t metric)
{
    if (metric != PT_NONE && metric == pt_wait_metrics_find(profile).path)
        pt_filter_follow(filter, profile);
}
