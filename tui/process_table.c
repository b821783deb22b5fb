#include "tui/process_table.h"

#include <pwd.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"
#include "src/os/procfs.h"

static void process_clear(void *element)
{
    struct pt_running_process *process = element;

    g_free(process->user);
    g_free(process->command);
}

static char *read_command(uint32_t pid, const char *name)
{
    gsize length = 0;
    g_autofree char *line = pt_procfs_read_all(pid, 0, "cmdline", &length);

    for (gsize i = 0; line && i + 1 < length; i++)
        if (!line[i])
            line[i] = ' ';
    return pt_text_printable(line && length ? line : name);
}

static bool read_process(uint32_t pid, struct pt_running_process *process)
{
    struct pt_task_stat stat;
    uid_t owner;

    if (!pt_procfs_stat(pid, 0, &stat) || !pt_procfs_owner(pid, &owner) || stat.is_kernel_thread ||
        (stat.state == 'Z' && stat.thread_count < 2))
        return false;

    const struct passwd *user = getpwuid(owner);
    *process = (struct pt_running_process){
        .pid = pid,
        .ours = !geteuid() || owner == geteuid(),
        .user = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", owner),
        .command = read_command(pid, stat.name),
        .threads = stat.thread_count,
        .cpu_time = stat.user_time + stat.system_time,
        .read_at = pt_now(),
    };
    return true;
}

static int busiest_first(const void *left_process, const void *right_process)
{
    const struct pt_running_process *left = left_process, *right = right_process;

    if (left->cpu != right->cpu)
        return left->cpu < right->cpu ? 1 : -1;
    if (left->cpu_time != right->cpu_time)
        return left->cpu_time < right->cpu_time ? 1 : -1;
    return left->pid < right->pid ? -1 : 1;
}

GArray *pt_process_table_read(const GArray *earlier)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct pt_running_process));
    g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pids = pt_procfs_processes();

    g_array_set_clear_func(processes, process_clear);
    for (guint i = 0; earlier && i < earlier->len; i++) {
        struct pt_running_process *process = &g_array_index(earlier, struct pt_running_process, i);

        g_hash_table_insert(by_pid, GUINT_TO_POINTER(process->pid), process);
    }
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        struct pt_running_process process;

        if (pid == (uint32_t)getpid() || !read_process(pid, &process))
            continue;

        const struct pt_running_process *before =
            g_hash_table_lookup(by_pid, GUINT_TO_POINTER(pid));
        if (before && before->cpu_time <= process.cpu_time)
            process.cpu =
                (double)(process.cpu_time - before->cpu_time) / (process.read_at - before->read_at);
        g_array_append_val(processes, process);
    }
    g_array_sort(processes, busiest_first);
    return processes;
}
