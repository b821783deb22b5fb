#include "tui/process_table.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"

#define KERNEL_THREAD_FLAG 0x00200000u

static void process_clear(void *element)
{
    struct pt_running_process *process = element;

    g_free(process->user);
    g_free(process->command);
}

static char *read_proc_file(uint32_t pid, const char *name, gsize *length)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
    char *contents = NULL;

    g_file_get_contents(path, &contents, length, NULL);
    return contents;
}

static char *read_command(uint32_t pid, const char *name)
{
    gsize length = 0;
    g_autofree char *line = read_proc_file(pid, "cmdline", &length);

    for (gsize i = 0; line && i + 1 < length; i++)
        if (!line[i])
            line[i] = ' ';
    return pt_text_printable(line && length ? line : name);
}

static bool read_process(uint32_t pid, struct pt_running_process *process)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u", pid);
    g_autofree char *line = read_proc_file(pid, "stat", NULL);
    char *name = line ? strchr(line, '(') : NULL, *name_end = line ? strrchr(line, ')') : NULL;
    uint64_t user_ticks, system_ticks;
    unsigned flags, threads;
    struct stat owner;
    char state;

    if (!name || !name_end || stat(folder, &owner) != 0 ||
        sscanf(name_end + 1,
               " %c %*d %*d %*d %*d %*d %u %*u %*u %*u %*u %" SCNu64 " %" SCNu64
               " %*d %*d %*d %*d %u",
               &state, &flags, &user_ticks, &system_ticks, &threads) != 5 ||
        flags & KERNEL_THREAD_FLAG || (state == 'Z' && threads < 2))
        return false;
    *name_end = '\0';

    const struct passwd *user = getpwuid(owner.st_uid);
    *process = (struct pt_running_process){
        .pid = pid,
        .ours = !geteuid() || owner.st_uid == geteuid(),
        .user = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", owner.st_uid),
        .command = read_command(pid, name + 1),
        .threads = threads,
        .ticks = user_ticks + system_ticks,
        .read_at = pt_now(),
    };
    return true;
}

static int busiest_first(const void *left_process, const void *right_process)
{
    const struct pt_running_process *left = left_process, *right = right_process;

    if (left->cpu != right->cpu)
        return left->cpu < right->cpu ? 1 : -1;
    if (left->ticks != right->ticks)
        return left->ticks < right->ticks ? 1 : -1;
    return left->pid < right->pid ? -1 : 1;
}

GArray *pt_process_table_read(const GArray *earlier)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct pt_running_process));
    g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);

    g_array_set_clear_func(processes, process_clear);
    for (guint i = 0; earlier && i < earlier->len; i++) {
        struct pt_running_process *process = &g_array_index(earlier, struct pt_running_process, i);

        g_hash_table_insert(by_pid, GUINT_TO_POINTER(process->pid), process);
    }
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        uint32_t pid = g_ascii_strtoull(name, NULL, 10);
        struct pt_running_process process;

        if (!pid || pid == (uint32_t)getpid() || !read_process(pid, &process))
            continue;

        const struct pt_running_process *before =
            g_hash_table_lookup(by_pid, GUINT_TO_POINTER(pid));
        if (before && before->ticks <= process.ticks)
            process.cpu = (double)(process.ticks - before->ticks) / sysconf(_SC_CLK_TCK) *
                          PT_SECOND / (process.read_at - before->read_at);
        g_array_append_val(processes, process);
    }
    g_array_sort(processes, busiest_first);
    return processes;
}
