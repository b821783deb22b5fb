#include "src/os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/text.h"

#define TASK_FLAG_EXITING 0x4
#define TASK_FLAG_KERNEL_THREAD 0x200000

/* Fields of a stat file, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER = 14,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_STACK_START = 28,
    STAT_HEAP_START = 47,
};

struct path {
    char text[80];
};

static struct path path_of(uint32_t pid, uint32_t tid, const char *name)
{
    struct path path;

    if (tid)
        snprintf(path.text, sizeof path.text, "/proc/%u/task/%u/%s", pid, tid, name);
    else
        snprintf(path.text, sizeof path.text, "/proc/%u/%s", pid, name);
    return path;
}

ssize_t pt_procfs_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size)
{
    int fd = open(path_of(pid, tid, name).text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    int failure = errno;

    if (fd >= 0)
        close(fd);
    text[MAX(length, 0)] = '\0';
    errno = failure;
    return length;
}

char *pt_procfs_read_all(uint32_t pid, uint32_t tid, const char *name, size_t *length)
{
    char *text = NULL;

    g_file_get_contents(path_of(pid, tid, name).text, &text, length, NULL);
    return text;
}

bool pt_procfs_stat(uint32_t pid, uint32_t tid, struct pt_task_stat *stat)
{
    char text[1024];
    uint64_t field[STAT_HEAP_START + 1];

    pt_procfs_read(pid, tid, "stat", text, sizeof text);
    /* The name may hold brackets, but nothing after it does. */
    char *name = strchr(text, '(');
    char *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 4)
        return false;
    *at = '\0';
    g_strlcpy(stat->name, name + 1, sizeof stat->name);
    stat->state = at[2];
    at += 3;
    for (int i = STAT_PARENT; i <= STAT_HEAP_START; i++)
        field[i] = strtoull(at, &at, 10);

    uint64_t tick = PT_SECOND / sysconf(_SC_CLK_TCK);
    stat->exiting = field[STAT_FLAGS] & TASK_FLAG_EXITING || strchr("ZX", stat->state);
    stat->is_kernel_thread = field[STAT_FLAGS] & TASK_FLAG_KERNEL_THREAD;
    stat->parent_pid = field[STAT_PARENT];
    stat->thread_count = field[STAT_THREADS];
    stat->stack_start = field[STAT_STACK_START];
    stat->heap_start = field[STAT_HEAP_START];
    stat->start_time = field[STAT_START_TIME] * tick;
    stat->user_time = field[STAT_USER] * tick;
    stat->system_time = field[STAT_SYSTEM] * tick;
    stat->children_time = (field[STAT_CHILDREN_USER] + field[STAT_CHILDREN_SYSTEM]) * tick;
    stat->children_user_time = field[STAT_CHILDREN_USER] * tick;
    return true;
}

bool pt_procfs_thread_time(uint32_t pid, uint32_t tid, uint64_t *cpu_time)
{
    char text[96];
    struct pt_task_stat stat;

    pt_procfs_read(pid, tid, "schedstat", text, sizeof text);
    *cpu_time = strtoull(text, NULL, 10);
    if (*cpu_time)
        return true;
    /* A kernel without scheduler statistics has only ticks to offer. */
    if (!pt_procfs_stat(pid, tid, &stat))
        return false;
    *cpu_time = stat.user_time + stat.system_time;
    return true;
}

enum pt_thread_state pt_procfs_wchan_state(const char *place)
{
    static const char *const io_words[] = {"poll",   "select", "pipe",   "sock",   "sk_",  "unix",
                                           "inet",   "tty",    "woken",  "io_",    "read", "write",
                                           "packet", "page",   "buffer", "rq_qos", "jbd2"};

    if (strstr(place, "futex"))
        return PT_THREAD_WAITING;
    if (strstr(place, "thread"))
        return PT_THREAD_SLEEPING;
    for (size_t i = 0; i < G_N_ELEMENTS(io_words); i++)
        if (strstr(place, io_words[i]))
            return PT_THREAD_IN_IO;
    return PT_THREAD_SLEEPING;
}

enum pt_thread_state pt_procfs_thread_state(uint32_t pid, uint32_t tid, char letter)
{
    char place[128];

    switch (letter) {
    case 'R':
        return PT_THREAD_RUNNING;
    case 'S':
        pt_procfs_read(pid, tid, "wchan", place, sizeof place);
        return pt_procfs_wchan_state(place);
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

/* The number at @index on the line that starts with @key, or its last if it has fewer; else 0. */
static uint64_t status_number(char *text, const char *key, int index)
{
    char *at = strstr(text, key);
    uint64_t number = 0;

    for (at = at ? at + strlen(key) : ""; *at == '\t' && index >= 0; index--)
        number = strtoull(at + 1, &at, 10);
    return number;
}

bool pt_procfs_status(uint32_t pid, uint32_t tid, struct pt_task_status *status)
{
    g_autofree char *text = pt_procfs_read_all(pid, tid, "status", NULL);

    if (!text)
        return false;
    *status = (struct pt_task_status){
        .pid = status_number(text, "\nTgid:", 0),
        .parent_pid = status_number(text, "\nPPid:", 0),
        .own_tid = status_number(text, "\nNSpid:", INT_MAX) ?: status_number(text, "\nPid:", 0),
        .real_user = status_number(text, "\nUid:", 0),
        .effective_user = status_number(text, "\nUid:", 1),
        .mapped_kib = status_number(text, "\nVmSize:", 0),
        .library_kib = status_number(text, "\nVmLib:", 0),
    };
    return status->pid;
}

bool pt_procfs_owner(uint32_t pid, uid_t *owner)
{
    struct stat folder;

    if (stat(path_of(pid, 0, "").text, &folder))
        return false;
    *owner = folder.st_uid;
    return true;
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
    return numbered_entries(path_of(pid, 0, "task").text);
}

char *pt_procfs_living_task(uint32_t pid, uint32_t tid)
{
    bool lives = access(path_of(pid, tid, "root").text, F_OK) == 0;
    g_autoptr(GArray) others = lives ? NULL : pt_procfs_threads(pid);

    for (guint i = 0; !lives && i < others->len; i++) {
        lives = access(path_of(pid, g_array_index(others, uint32_t, i), "root").text, F_OK) == 0;
        if (lives)
            tid = g_array_index(others, uint32_t, i);
    }
    return g_strdup_printf("/proc/%u/task/%u", pid, tid);
}

uint64_t pt_procfs_pid_namespace(uint32_t pid)
{
    struct stat link;

    return stat(pid ? path_of(pid, 0, "ns/pid").text : "/proc/self/ns/pid", &link) ? 0
                                                                                   : link.st_ino;
}

char *pt_procfs_command(uint32_t pid)
{
    char text[4096];
    ssize_t length = pt_procfs_read(pid, 0, "cmdline", text, sizeof text);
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
    g_autofree char *text = pt_procfs_read_all(pid, tid, "maps", NULL);

    return text && *text ? g_steal_pointer(&text) : NULL;
}

char *pt_procfs_maps(uint32_t pid)
{
    char *text = read_maps_of(pid, pid);
    g_autoptr(GArray) tids = text ? NULL : pt_procfs_threads(pid);

    for (guint i = 0; !text && i < tids->len; i++)
        text = read_maps_of(pid, g_array_index(tids, uint32_t, i));
    return text;
}

bool pt_procfs_parse_mapping(const char *line, struct pt_mapping_event *mapping)
{
    char access[5];
    uint64_t end;
    int path_at = 0;

    *mapping = (struct pt_mapping_event){0};
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &end, access, &mapping->file_offset, &mapping->device_major,
               &mapping->device_minor, &mapping->inode, &path_at) != 7)
        return false;
    mapping->length = end - mapping->start;
    mapping->executable = strchr(access, 'x');
    mapping->shared = strchr(access, 's');
    mapping->path = line[path_at] ? line + path_at : "//anon";
    return true;
}
