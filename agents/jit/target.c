#include "agents/jit/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/process/reach.h"

#define START_TIME_FIELD 20 /* counted from the one after the name */

static char *read_task_file(uint32_t pid, uint32_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/%s", pid, tid, name);
    char *text;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

/* The numbers on the line of a status file that starts with @key, which includes the newline. */
static char **status_fields(const char *status, const char *key)
{
    const char *found = status ? strstr(status, key) : NULL;
    g_autofree char *line =
        found ? g_strndup(found + strlen(key), strcspn(found + strlen(key), "\n")) : NULL;

    return g_strsplit(line ?: "", "\t", -1);
}

static uint32_t innermost_id(const char *status, uint32_t otherwise)
{
    g_auto(GStrv) ids = status_fields(status, "\nNSpid:\t");

    return *ids ? g_ascii_strtoull(ids[g_strv_length(ids) - 1], NULL, 10) : otherwise;
}

static uint64_t birth_of(uint32_t pid)
{
    g_autofree char *stat = read_task_file(pid, pid, "stat");
    g_auto(GStrv) fields = g_strsplit(stat ? strrchr(stat, ')') ?: "" : "", " ", -1);

    if (g_strv_length(fields) <= START_TIME_FIELD)
        return 0;

    uint64_t since_boot =
        g_ascii_strtoull(fields[START_TIME_FIELD], NULL, 10) * (PT_SECOND / sysconf(_SC_CLK_TCK));
    uint64_t now = pt_now();
    uint64_t suspended = pt_clock_read(CLOCK_BOOTTIME) - now;
    return since_boot - MIN(since_boot, suspended);
}

/* A leader that has exited has no root, so any thread's will do. */
static int open_root(uint32_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/task", pid);
    g_autoptr(GDir) tasks = g_dir_open(folder, 0, NULL);
    int root = -1;

    for (const char *tid; tasks && root < 0 && (tid = g_dir_read_name(tasks));) {
        g_autofree char *path = g_strdup_printf("%s/%s/root", folder, tid);

        root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return root;
}

void pt_jit_target_init(struct pt_jit_target *target, struct pt_agent_host *host,
                        struct pt_agent_process *process, const struct pt_jit_lineage *lineage)
{
    uint32_t pid = process->pid;

    *target = (struct pt_jit_target){host,           process,           -1, {geteuid(), geteuid()},
                                     .own_pid = pid, .lineage = lineage};
    if (!host->live)
        return;

    g_autofree char *status = read_task_file(pid, pid, "status");
    g_auto(GStrv) users = status_fields(status, "\nUid:\t");
    if (g_strv_length(users) >= G_N_ELEMENTS(target->owners)) {
        target->owners[0] = g_ascii_strtoull(users[0], NULL, 10);
        target->owners[1] = g_ascii_strtoull(users[1], NULL, 10);
    }
    target->root = open_root(pid);
    target->born = birth_of(pid);
    if (target->root >= 0)
        target->own_pid = innermost_id(status, pid);
}

void pt_jit_target_deinit(struct pt_jit_target *target)
{
    if (target->root >= 0)
        close(target->root);
}

uint32_t pt_jit_target_own_tid(const struct pt_jit_target *target, uint32_t tid)
{
    uint32_t pid = target->process->pid;
    g_autofree char *status = target->own_pid == pid ? NULL : read_task_file(pid, tid, "status");

    return innermost_id(status, tid);
}

uint64_t pt_jit_target_forked_from(const struct pt_jit_target *target, uint64_t own_pid)
{
    uint32_t child = 0;
    uint32_t pid = target->process->pid;

    for (int generation = 0; pid && generation <= PT_JIT_MAX_ANCESTORS; generation++) {
        g_autofree char *status = read_task_file(pid, pid, "status");
        g_auto(GStrv) parent = status_fields(status, "\nPPid:\t");

        if (child && innermost_id(status, pid) == own_pid)
            return birth_of(child);
        child = pid;
        pid = *parent ? g_ascii_strtoull(*parent, NULL, 10) : 0;
    }
    return 0;
}

/* A server may have begun its file as root, and then dropped its privileges. Root's private files
 * are not read for a stranger that was gone before we could see whose it was. */
static bool may_read(const struct pt_jit_target *target, const struct stat *status)
{
    bool presumed = target->host->live && !target->host->launching && !target->born;

    if (status->st_uid == 0 && (presumed || status->st_mode & S_IROTH))
        return status->st_mode & S_IROTH;
    return status->st_uid == target->owners[0] || status->st_uid == target->owners[1];
}

int pt_jit_target_open(const struct pt_jit_target *target, struct pt_jit_sink *sink,
                       struct stat *status)
{
    g_autofree char *root =
        target->root < 0 ? g_strdup("/") : g_strdup_printf("/proc/self/fd/%d", target->root);
    int fd = pt_reach_file_directly(root, sink->path);

    /* One that we take for root may have dropped its privileges since, and then made the link. */
    errno = 0;
    if (fd < 0)
        fd = pt_reach_file_for(target->owners[1] ?: PT_ANYBODY, root, sink->path);
    if (fd < 0 && errno == EACCES)
        pt_jit_warn(sink,
                    "if it is the right file, let all read it, and put it there without a link",
                    "is left out: an ordinary user may not read it");
    if (fd < 0)
        return -1;
    if (fstat(fd, status) == 0 && may_read(target, status))
        return fd;
    pt_jit_warn(sink, "if it is the right file, give it to that user with chown",
                "is left out: its owner is user %u, and it should be user %u", status->st_uid,
                target->owners[1]);
    close(fd);
    return -1;
}

uint64_t pt_jit_modified(const struct stat *status)
{
    uint64_t modified = status->st_mtim.tv_sec * PT_SECOND + status->st_mtim.tv_nsec;
    uint64_t real_now = pt_clock_read(CLOCK_REALTIME);
    uint64_t now = pt_now();
    uint64_t age = real_now - MIN(real_now, modified);

    return age < now ? now - age : PT_JIT_LONG_AGO;
}
