/* Gathers the threads that ended longest ago into one, and lets new threads have their rows. */
#include "src/profile/internal.h"

#define REMAINDER "[ended threads]"

void pt_ended_rows_init(struct pt_ended_rows *ended)
{
    GArray **lists[] = {&ended->threads, &ended->processes, &ended->spare_threads,
                        &ended->spare_processes};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = g_array_new(false, false, sizeof(uint32_t));
    ended->remainder = PT_NONE;
}

void pt_ended_rows_deinit(struct pt_ended_rows *ended)
{
    g_array_unref(ended->threads);
    g_array_unref(ended->processes);
    g_array_unref(ended->spare_threads);
    g_array_unref(ended->spare_processes);
}

void pt_profile_release_thread(struct pt_profile *profile, uint32_t thread)
{
    g_array_append_val(profile->ended.threads, thread);
}

void pt_profile_release_process(struct pt_profile *profile, uint32_t process)
{
    g_array_append_val(profile->ended.processes, process);
}

uint32_t pt_ended_rows_reuse(GArray *spare, uint32_t id)
{
    if (id != PT_NONE || !spare->len)
        return id;
    id = g_array_index(spare, uint32_t, spare->len - 1);
    g_array_set_size(spare, spare->len - 1);
    return id;
}

static struct pt_thread remainder_row(struct pt_profile *profile)
{
    struct pt_ended_rows *ended = &profile->ended;

    if (ended->remainder == PT_NONE) {
        struct pt_process process = {.rank = PT_NONE, .name = REMAINDER};
        struct pt_thread thread = {pt_profile_put_process(profile, PT_NONE, &process), 0, REMAINDER,
                                   PT_THREAD_EXITED};

        ended->remainder = pt_profile_put_thread(profile, PT_NONE, &thread);
        pt_bounds_note(profile, "to bound memory, threads that ended long ago are " REMAINDER);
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

        if (has_thread[process])
            g_array_index(ended->processes, uint32_t, kept++) = process;
        else
            g_array_append_val(ended->spare_processes, process);
    }
    g_array_set_size(ended->processes, kept);
}

struct move {
    const bool *gathered;
    uint32_t remainder;
};

static void move_row(void *user, uint32_t *thread, uint32_t *context)
{
    const struct move *move = user;

    if (*thread != PT_NONE && move->gathered[*thread])
        *thread = move->remainder;
}

void pt_compact_threads(struct pt_profile *profile)
{
    struct pt_ended_rows *ended = &profile->ended;
    struct pt_thread blank = remainder_row(profile);
    g_autofree bool *gathered = g_new0(bool, pt_profile_count(profile, PT_TABLE_THREADS));
    uint32_t count = ended->threads->len - profile->bounds.ended_threads / 2;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t thread = g_array_index(ended->threads, uint32_t, i);

        gathered[thread] = true;
        pt_profile_put_thread(profile, thread, &blank);
        g_array_append_val(ended->spare_threads, thread);
    }
    g_array_remove_range(ended->threads, 0, count);
    spare_processes_without_threads(profile);
    for (int log = 0; log < PT_LOGS; log++) {
        pt_row_log_rewrite(&profile->logs[log], move_row,
                           &(struct move){gathered, ended->remainder});
        pt_profile_merge_again(profile, log);
    }
}
