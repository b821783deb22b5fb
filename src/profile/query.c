/* Scans the rows that a filter picks. */
#include "src/profile/internal.h"

#include <stdio.h>
#include <xxhash.h>

const char *pt_sample_field(const struct pt_profile *profile, const struct pt_sample *sample)
{
    uint32_t field = sample->access ? pt_profile_access(profile, sample->access - 1)->field : 0;
    const char *name = field ? pt_profile_field(profile, field - 1)->name : "";

    return *name ? name : pt_profile_datum(profile, sample->datum)->name;
}

uint64_t pt_sample_line(const struct pt_profile *profile, const struct pt_sample *sample)
{
    const struct pt_cache_access *access =
        sample->access ? pt_profile_access(profile, sample->access - 1) : NULL;

    if (!access || (!access->line && !access->shared))
        return 0;

    uint32_t process = pt_profile_thread(profile, sample->thread)->process;
    uint64_t parts[] = {access->line, access->shared,
                        access->shared ? g_str_hash(pt_profile_process(profile, process)->host)
                                       : process};
    return XXH3_64bits(parts, sizeof(parts)) | 1;
}

#include "src/profile/path_cache.h"

char *pt_thread_name(const struct pt_profile *profile, uint32_t thread)
{
    const struct pt_thread *row = pt_profile_thread(profile, thread);
    const struct pt_process *process = pt_profile_process(profile, row->process);

    if (row->tid || !process->pid)
        return g_strdup(row->name);
    return g_strdup_printf("%s %s %u", row->name, process->name, process->pid);
}

bool pt_filter_takes_thread(const struct pt_filter *filter, const struct pt_profile *profile,
                            uint32_t thread)
{
    if (thread == PT_NONE)
        return filter->thread == PT_NONE && filter->process == PT_NONE && !filter->thread_name &&
               !filter->program;

    const struct pt_thread *row = pt_profile_thread(profile, thread);
    if ((filter->thread != PT_NONE && filter->thread != thread) ||
        (filter->process != PT_NONE && filter->process != row->process) ||
        (filter->program &&
         strcmp(filter->program, pt_profile_process(profile, row->process)->name) != 0))
        return false;
    if (!filter->thread_name || strcmp(filter->thread_name, row->name) == 0)
        return true;

    g_autofree char *name = row->tid ? NULL : pt_thread_name(profile, thread);
    char tid[16];
    snprintf(tid, sizeof(tid), "%u", row->tid);
    return strcmp(filter->thread_name, tid) == 0 || g_strcmp0(filter->thread_name, name) == 0;
}

struct row_filter {
    const struct pt_filter *filter;
    const struct pt_profile *profile;
    enum pt_log log;
    pt_rows_fn *visit;
    void *user;
};

static bool takes_sample(const struct row_filter *scan, const struct pt_sample *row)
{
    const struct pt_filter *filter = scan->filter;

    if ((filter->datum != PT_NONE && filter->datum != row->datum) ||
        (filter->field && filter->field != pt_sample_field(scan->profile, row)) ||
        (filter->line && filter->line != pt_sample_line(scan->profile, row)))
        return false;
    if (filter->image == PT_NONE)
        return true;

    uint32_t function = pt_innermost_function(scan->profile, row->context);
    return PT_ROW(scan->profile, PT_TABLE_FUNCTIONS, struct pt_function, function)->image ==
           filter->image;
}

/* CPU time without a thread is that of reaped children, so it belongs only to the whole run. */
static bool survives_thread_filter(const struct pt_sample *reading)
{
    return reading->thread != PT_NONE || reading->metric != PT_READING_CPU_TIME;
}

static void filter_rows(void *user, const struct pt_sample *rows, size_t count)
{
    const struct row_filter *scan = user;
    struct pt_sample taken[PT_SCAN_BATCH];
    size_t taken_count = 0;

    for (size_t i = 0; i < count; i++) {
        taken[taken_count] = rows[i];
        taken_count += scan->log != PT_LOG_READINGS ? takes_sample(scan, &rows[i])
                                                    : survives_thread_filter(&rows[i]);
    }
    if (taken_count)
        scan->visit(scan->user, taken, taken_count);
}

static void scan_rows(const struct pt_filter *filter, const struct pt_profile *profile,
                      enum pt_log log, bool with_path, pt_rows_fn *visit, void *user)
{
    struct row_filter scan = {filter, profile, log, visit, user};
    bool all_threads = pt_filter_takes_thread(filter, profile, PT_NONE);

    if (log != PT_LOG_READINGS ? filter->image != PT_NONE || pt_filter_picks_data(filter)
                               : !all_threads) {
        visit = filter_rows;
        user = &scan;
    }
    if (all_threads) {
        pt_profile_scan(profile, log, filter->from, filter->to, visit, user);
        if (with_path)
            pt_path_scan(profile, filter, NULL, visit, user);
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
    pt_profile_scan_threads(profile, log, filter->from, filter->to, &choice, visit, user);
    if (with_path)
        pt_path_scan(profile, filter, &choice, visit, user);
}

void pt_filter_scan(const struct pt_filter *filter, const struct pt_profile *profile,
                    enum pt_log log, pt_rows_fn *visit, void *user)
{
    scan_rows(filter, profile, log, log == PT_LOG_SAMPLES, visit, user);
}

static uint64_t count_rows_near(const struct pt_filter *filter, const GPtrArray *blocks)
{
    uint64_t count = 0;

    for (uint32_t i = 0; i < blocks->len; i++) {
        const struct pt_log_block *block = blocks->pdata[i];

        if (block->latest >= filter->from && block->earliest < filter->to)
            count += block->count;
    }
    return count;
}

uint64_t pt_filter_most_samples(const struct pt_filter *filter, const struct pt_profile *profile)
{
    const struct pt_row_log *log = &profile->logs[PT_LOG_SAMPLES];

    return count_rows_near(filter, log->folded) + count_rows_near(filter, log->blocks);
}

struct cut_scan {
    const struct pt_filter *filter;
    uint64_t longest;
};

static bool is_cut_at(const struct pt_sample *row, uint64_t time)
{
    return row->time >= time && row->time - MIN(row->length, row->time) < time;
}

static void find_cuts(void *user, const struct pt_sample *rows, size_t count)
{
    struct cut_scan *scan = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (row->count > 1 &&
            (is_cut_at(row, scan->filter->from) || is_cut_at(row, scan->filter->to)))
            scan->longest = MAX(scan->longest, row->length);
    }
}

uint64_t pt_filter_longest_cut(const struct pt_filter *filter, const struct pt_profile *profile)
{
    struct cut_scan scan = {.filter = filter};
    struct pt_filter onwards = *filter;

    onwards.from = filter->from ?: filter->to;
    onwards.to = PT_TIME_END;
    for (enum pt_log log = 0; log <= PT_LOG_READINGS; log++)
        scan_rows(&onwards, profile, log, false, find_cuts, &scan);
    return scan.longest;
}

void pt_cells_add_sample(struct pt_cell *cells, const struct pt_profile *profile,
                         const struct pt_sample *sample)
{
    pt_cells_add_sample_inline(cells, profile, sample);
}
