#include "cli/still_running.h"

#include "cli/message.h"
#include "src/os/procfs.h"

#define MOST_NAMED 3

struct running_thread {
    uint32_t pid;
    uint32_t tid;
    const char *name;
};

static GArray *list_unended_threads(struct pt_profile *profile)
{
    GArray *threads = g_array_new(false, false, sizeof(struct running_thread));

    pt_profile_lock(profile);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_THREADS); id++) {
        const struct pt_thread *thread = pt_profile_thread(profile, id);
        const struct pt_process *process = pt_profile_process(profile, thread->process);

        if (pt_thread_is_alive(thread))
            g_array_append_val(threads,
                               ((struct running_thread){process->pid, thread->tid, process->name}));
    }
    pt_profile_unlock(profile);
    return threads;
}

/* Such as "sshd 12, sleep 34"; NULL if nothing runs. The caller frees it. */
static char *describe_descendants(const struct pt_run *run)
{
    g_autoptr(GArray) threads = list_unended_threads(run->profile);
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    GString *list = g_string_new(NULL);

    for (guint i = 0; i < threads->len; i++) {
        const struct running_thread *thread = &g_array_index(threads, struct running_thread, i);
        struct pt_task_stat stat;

        if (pt_procfs_stat(thread->pid, thread->tid, &stat) && !stat.exiting &&
            g_hash_table_add(pids, GUINT_TO_POINTER(thread->pid)) &&
            g_hash_table_size(pids) <= MOST_NAMED)
            g_string_append_printf(list, "%s%s %u", list->len ? ", " : "", thread->name,
                                   thread->pid);
    }
    if (g_hash_table_size(pids) > MOST_NAMED)
        g_string_append_printf(list, " and %u more", g_hash_table_size(pids) - MOST_NAMED);
    return g_string_free(list, !list->len);
}

void pt_note_still_running(const struct pt_run *run)
{
    g_autofree char *list = describe_descendants(run);
    if (!list)
        return;

    g_autofree char *text =
        g_strdup_printf("sampling ended with the command, so the later work of descendants that "
                        "were still running is missing: %s",
                        list);
    pt_profile_tell(run->profile, &(struct pt_note){PT_NOTE_WARNING, text,
                                                    "give -d SECONDS to follow them that long"});
}

void pt_say_still_running(const struct pt_run *run)
{
    const char *command = run->options->operands[0];
    const char *output = pt_launch_capture(run->launch) ? "; further output is discarded" : "";
    uint32_t pid = pt_launch_pid(run->launch);

    if (!pt_launch_poll(run->launch).ended) {
        pt_say("%s runs on as process %u%s; to end it: kill %u", command, pid, output, pid);
        return;
    }

    g_autofree char *list = describe_descendants(run);
    if (list)
        pt_say("%s has ended, and left running: %s%s", command, list, output);
}
