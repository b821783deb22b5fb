#include "counters/live/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/maps_line.h"
#include "src/base/text.h"
#include "src/base/wait_channel.h"

#define TASK_FLAG_EXITING 0x4

/* Fields of a stat file, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER = 14,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 20,
    STAT_STACK_START = 28,
};

/* Three system calls and no allocation, since it runs for each busy thread at each poll. */
static size_t read_start(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size)
{
    char path[64];

    if (tid)
        snprintf(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, name);
    else
        snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

    if (fd >= 0)
        close(fd);
    length = MAX(length, 0);
    text[length] = '\0';
    return length;
}

bool pt_procfs_stat(uint32_t pid, uint32_t tid, struct pt_task_stat *stat)
{
    char text[1024];
    uint64_t field[STAT_STACK_START + 1];

    read_start(pid, tid, "stat", text, sizeof text);
    /* The name may hold brackets, but nothing after it does. */
    char *name = strchr(text, '(');
    char *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 4)
        return false;
    *at = '\0';
    g_strlcpy(stat->name, name + 1, sizeof stat->name);
    stat->state = at[2];
    at += 3;
    for (int i = STAT_PARENT; i <= STAT_STACK_START; i++)
        field[i] = strtoull(at, &at, 10);

    uint64_t tick = PT_SECOND / sysconf(_SC_CLK_TCK);
    stat->exiting = field[STAT_FLAGS] & TASK_FLAG_EXITING || strchr("ZX", stat->state);
    stat->parent_pid = field[STAT_PARENT];
    stat->thread_count = field[STAT_THREADS];
    stat->stack_start = field[STAT_STACK_START];
    stat->user_time = field[STAT_USER] * tick;
    stat->system_time = field[STAT_SYSTEM] * tick;
    stat->children_time = (field[STAT_CHILDREN_USER] + field[STAT_CHILDREN_SYSTEM]) * tick;
    return true;
}

bool pt_procfs_thread_time(uint32_t pid, uint32_t tid, uint64_t *time)
{
    char text[96];
    struct pt_task_stat stat;

    read_start(pid, tid, "schedstat", text, sizeof text);
    *time = strtoull(text, NULL, 10);
    if (*time)
        return true;
    /* A kernel without scheduler statistics has only ticks to offer. */
    if (!pt_procfs_stat(pid, tid, &stat))
        return false;
    *time = stat.user_time + stat.system_time;
    return true;
}

static enum pt_thread_state sleeping_state(uint32_t pid, uint32_t tid)
{
    char place[128];

    read_start(pid, tid, "wchan", place, sizeof place);
    return pt_wait_channel_state(place);
}

enum pt_thread_state pt_procfs_thread_state(uint32_t pid, uint32_t tid, char letter)
{
    switch (letter) {
    case 'R':
        return PT_THREAD_RUNNING;
    case 'S':
        return sleeping_state(pid, tid);
    case 'D':
        return PT_THREAD_IN_IO;
    case 'T':
    case 't':
        return PT_THREAD_STOPPED;
    case 'Z':
    case 'X':
        return PT_THREAD_EXITED;
    default:
        return PT_THREAD_SLEEPING;
    }
}

int64_t pt_procfs_status(uint32_t id, const char *key)
{
    char text[4096];
    g_autofree char *label = g_strdup_printf("\n%s:", key);

    read_start(id, 0, "status", text, sizeof text);
    const char *line = strstr(text, label);
    return line ? strtoll(line + strlen(label), NULL, 10) : -1;
}

static GArray *numbered_entries(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GArray *ids = g_array_new(false, false, sizeof(uint32_t));

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        uint32_t id = strtoul(name, NULL, 10);

        if (id)
            g_array_append_val(ids, id);
    }
    return ids;
}

GArray *pt_procfs_processes(void)
{
    return numbered_entries("/proc");
}

GArray *pt_procfs_threads(uint32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);

    return numbered_entries(path);
}

char *pt_procfs_command(uint32_t pid)
{
    char text[4096];
    size_t length = read_start(pid, 0, "cmdline", text, sizeof text);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    bool is_title = true;

    for (char *word = text; word < text + length; word += strlen(word) + 1) {
        g_ptr_array_add(words, word);
        is_title &= word == text || !*word;
    }
    if (is_title)
        return *g_strchomp(text) ? g_strdup(text) : NULL;
    g_ptr_array_add(words, NULL);
    return pt_text_command((char **)words->pdata);
}

static char *read_maps_of(uint32_t pid, uint32_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/maps", pid, tid);
    g_autofree char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) && *text ? g_steal_pointer(&text) : NULL;
}

/* A leader that has exited shows no mappings, though the other threads still do. */
static char *read_maps(uint32_t pid)
{
    char *text = read_maps_of(pid, pid);
    g_autoptr(GArray) tids = text ? NULL : pt_procfs_threads(pid);

    for (guint i = 0; !text && i < tids->len; i++)
        text = read_maps_of(pid, g_array_index(tids, uint32_t, i));
    return text;
}

void pt_procfs_emit_mappings(uint32_t pid, uint64_t time, bool with_data, uint64_t *digest,
                             struct pt_sink *sink)
{
    g_autofree char *text = read_maps(pid);
    g_autoptr(GArray) mappings = g_array_new(false, false, sizeof(struct pt_mapping_event));
    uint64_t found = 1;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct pt_mapping_event mapping;

        if (pt_maps_line_parse(line, &mapping) && (mapping.executable || with_data)) {
            g_array_append_val(mappings, mapping);
            found = found * 1000003 + g_str_hash(line);
        }
    }
    for (guint i = 0; found != *digest && i < mappings->len; i++)
        sink->emit(sink, &(struct pt_event){
                             .kind = PT_EVENT_MAPPING,
                             .pid = pid,
                             .tid = pid,
                             .time = time,
                             .mapping = g_array_index(mappings, struct pt_mapping_event, i),
                         });
    *digest = found;
}
