/* Gathers the threads that ended longest ago into one, and lets new threads have their rows. */
#include "src/profile/internal.h"
#include "src/profile/path_cache.h"

#define REMAINDER "[ended threads]"

void pt_profile_release_thread(struct pt_profile *profile, uint32_t thread)
{
    g_array_append_val(profile->ended.threads, thread);
}

void pt_profile_release_process(struct pt_profile *profile, uint32_t process)
{
    g_array_append_val(profile->ended.processes, process);
}

static struct pt_thread remainder_row(struct pt_profile *profile)
{
    struct pt_ended_rows *ended = &profile->ended;

    if (ended->remainder == PT_NONE) {
        struct pt_process process = {.rank = PT_NONE, .name = REMAINDER};
        struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process), 0, REMAINDER,
                                   PT_THREAD_EXITED};

        ended->remainder = pt_profile_put_thread(profile, PT_NONE, &thread);
        pt_compaction_note(profile, "to bound memory, threads that ended long ago are " REMAINDER);
    }
    return *pt_profile_thread(profile, ended->remainder);
}

static void spare_processes_without_threads(struct pt_profile *profile)
{
    struct pt_ended_rows *ended = &profile->ended;
    g_autofree bool *has_thread = g_new0(bool, pt_profile_count(profile, PT_TABLE_PROCESSES));
    uint32_t kept = 0;

    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++)
        has_thread[pt_profile_thread(profile, id)->process] = true;
    for (uint32_t i = 0; i < ended->processes->len; i++) {
        uint32_t process = g_array_index(ended->processes, uint32_t, i);

        if (has_thread[process]) {
            g_array_index(ended->processes, uint32_t, kept++) = process;
            continue;
        }
        pt_profile_put_process(profile, process,
                               &(struct pt_process){.rank = PT_NONE, .name = REMAINDER});
        g_array_append_val(profile->tables[PT_TABLE_PROCESSES].spare, process);
    }
    g_array_set_size(ended->processes, kept);
}

struct move {
    const bool *gathered;
    uint32_t remainder;
};

static uint32_t move_thread(void *user, uint32_t thread)
{
    const struct move *move = user;

    return thread != PT_NONE && move->gathered[thread] ? move->remainder : thread;
}

struct latest_wait {
    const bool *gathered;
    uint64_t time;
};

static void find_latest_wait(void *user, const struct pt_sample *rows, size_t count)
{
    struct latest_wait *latest = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (latest->gathered[row->thread] ||
            (row->other_thread && latest->gathered[row->other_thread - 1]))
            latest->time = MAX(latest->time, row->time);
    }
}

/* No path can be followed through threads that have become one. */
static void settle_path_through(struct pt_profile *profile, const bool *gathered)
{
    struct latest_wait latest = {.gathered = gathered};

    pt_profile_scan_since(profile, PT_LOG_WAITS, 0, find_latest_wait, &latest);
    pt_path_settle(profile, latest.time);
}

static void keep_threads_of_rows(void *user, const struct pt_sample *rows, size_t count)
{
    bool *gathered = user;

    for (const struct pt_sample *row = rows; row < rows + count; row++) {
        if (row->thread != PT_NONE)
            gathered[row->thread] = false;
        if (row->other_thread)
            gathered[row->other_thread - 1] = false;
    }
}

static void move_rows(struct pt_profile *profile, const bool *gathered)
{
    settle_path_through(profile, gathered);
    for (int log = 0; log < PT_LOGS; log++) {
        pt_row_log_rewrite(&profile->logs[log], PT_TABLE_THREADS, move_thread,
                           &(struct move){gathered, profile->ended.remainder});
        pt_profile_merge_rows(profile, log, 0);
    }
}

void pt_compact_threads(struct pt_profile *profile)
{
    GArray *ended = profile->ended.threads;
    struct pt_thread blank = remainder_row(profile);
    g_autofree bool *gathered = g_new0(bool, pt_profile_count(profile, PT_TABLE_THREADS));
    uint32_t kept = 0;

    for (uint32_t i = 0; i < ended->len - profile->bounds.ended_threads / 2; i++)
        gathered[g_array_index(ended, uint32_t, i)] = true;
    for (int log = 0; profile->bounds.window && log < PT_LOGS; log++)
        pt_profile_scan_since(profile, log, 0, keep_threads_of_rows, gathered);
    if (!profile->bounds.window)
        move_rows(profile, gathered);
    for (uint32_t i = 0; i < ended->len; i++) {
        uint32_t thread = g_array_index(ended, uint32_t, i);

        if (!gathered[thread]) {
            g_array_index(ended, uint32_t, kept++) = thread;
            continue;
        }
        pt_profile_put_thread(profile, thread, &blank);
        g_array_append_val(profile->tables[PT_TABLE_THREADS].spare, thread);
    }
    g_array_set_size(ended, kept);
    profile->compacted.threads = kept;
    spare_processes_without_threads(profile);
}
