#include "src/profile/internal.h"

#include <stdio.h>

bool pt_filter_takes_thread(const struct pt_filter *filter, const struct pt_profile *profile,
                            uint32_t thread)
{
    if (thread == PT_NONE)
        return filter->thread == PT_NONE && filter->process == PT_NONE && !filter->thread_name;

    const struct pt_thread *row = pt_profile_thread(profile, thread);
    if ((filter->thread != PT_NONE && filter->thread != thread) ||
        (filter->process != PT_NONE && filter->process != row->process))
        return false;
    if (!filter->thread_name || strcmp(filter->thread_name, row->name) == 0)
        return true;

    char tid[16];
    snprintf(tid, sizeof(tid), "%u", row->tid);
    return strcmp(filter->thread_name, tid) == 0;
}

struct sieve {
    const struct pt_filter *filter;
    const struct pt_profile *profile;
    enum pt_log log;
    pt_rows_fn *visit;
    void *user;
};

static bool takes_row(const struct sieve *sieve, const struct pt_sample *row)
{
    const struct pt_filter *filter = sieve->filter;

    if (sieve->log == PT_LOG_READINGS)
        return true;
    if (filter->datum != PT_NONE && filter->datum != row->datum)
        return false;
    if (filter->image == PT_NONE)
        return true;

    uint32_t function = pt_profile_innermost_frame(sieve->profile, row->context)->function;
    return pt_profile_function(sieve->profile, function)->image == filter->image;
}

static void sift(void *user, const struct pt_sample *rows, size_t count)
{
    const struct sieve *sieve = user;

    for (size_t first = 0; first < count; first++) {
        size_t past = first;

        while (past < count && takes_row(sieve, &rows[past]))
            past++;
        if (past > first)
            sieve->visit(sieve->user, &rows[first], past - first);
        first = past;
    }
}

void pt_filter_scan(const struct pt_filter *filter, const struct pt_profile *profile,
                    enum pt_log log, pt_rows_fn *visit, void *user)
{
    if (pt_filter_takes_thread(filter, profile, PT_NONE) && filter->image == PT_NONE &&
        filter->datum == PT_NONE) {
        pt_profile_scan(profile, log, filter->from, filter->to, visit, user);
        return;
    }

    uint32_t threads = pt_profile_count(profile, PT_TABLE_THREADS);
    g_autofree bool *takes_thread = g_new(bool, threads);
    struct pt_thread_choice choice = {takes_thread, .lowest = PT_NONE};
    for (uint32_t thread = 0; thread < threads; thread++) {
        takes_thread[thread] = pt_filter_takes_thread(filter, profile, thread);
        if (takes_thread[thread]) {
            choice.lowest = MIN(choice.lowest, thread);
            choice.highest = thread;
        }
    }

    struct sieve sieve = {filter, profile, log, visit, user};
    pt_profile_scan_threads(profile, log, filter->from, filter->to, &choice, sift, &sieve);
}

void pt_cells_add_sample(struct pt_cell *cells, const struct pt_profile *profile,
                         const struct pt_sample *sample)
{
    cells[sample->metric].sum += sample->value;
    cells[sample->metric].samples += sample->count;
    if (sample->metric == 0 && profile->samples_metric != PT_NONE) {
        cells[profile->samples_metric].sum += sample->count;
        cells[profile->samples_metric].samples += sample->count;
    }
    for (uint64_t rest = profile->limited_formulas[sample->metric]; rest; rest &= rest - 1) {
        const struct pt_overlap *overlap = &profile->overlaps[__builtin_ctzll(rest)];

        if (sample->time - MIN(sample->length, sample->time) < overlap->since ||
            sample->time > overlap->until)
            cells[__builtin_ctzll(rest)].samples += sample->count;
    }
}
