#include "agents/jit/target.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/os/procfs.h"
#include "src/os/safe_open.h"

static uint64_t birth_of(uint32_t pid)
{
    struct pt_task_stat stat;

    if (!pt_procfs_stat(pid, pid, &stat))
        return 0;

    uint64_t now = pt_now();
    uint64_t suspended = pt_clock_read(CLOCK_BOOTTIME) - now;
    return stat.start_time - MIN(stat.start_time, suspended);
}

static int open_root(uint32_t pid)
{
    g_autofree char *task = pt_procfs_living_task(pid, pid);
    g_autofree char *path = g_strconcat(task, "/root", NULL);

    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void pt_jit_target_init(struct pt_jit_target *target, struct pt_agent_host *host,
                        struct pt_agent_process *process, const struct pt_jit_lineage *lineage)
{
    uint32_t pid = process->pid;

    *target = (struct pt_jit_target){host,           process,           -1, {geteuid(), geteuid()},
                                     .own_pid = pid, .lineage = lineage};
    if (!host->live)
        return;

    struct pt_task_status status = {.own_tid = pid};
    if (pt_procfs_status(pid, pid, &status)) {
        target->owners[0] = status.real_user;
        target->owners[1] = status.effective_user;
    }
    target->root = open_root(pid);
    target->born = birth_of(pid);
    if (target->root >= 0)
        target->own_pid = status.own_tid;
}

void pt_jit_target_deinit(struct pt_jit_target *target)
{
    if (target->root >= 0)
        close(target->root);
}

uint32_t pt_jit_target_own_tid(const struct pt_jit_target *target, uint32_t tid)
{
    uint32_t pid = target->process->pid;
    struct pt_task_status status;

    return target->own_pid != pid && pt_procfs_status(pid, tid, &status) ? status.own_tid : tid;
}

uint64_t pt_jit_target_forked_from(const struct pt_jit_target *target, uint64_t own_pid)
{
    uint32_t child = 0;
    uint32_t pid = target->process->pid;

    for (int generation = 0; pid && generation <= PT_JIT_MAX_ANCESTORS; generation++) {
        struct pt_task_status status = {.own_tid = pid};

        pt_procfs_status(pid, pid, &status);
        if (child && status.own_tid == own_pid)
            return birth_of(child);
        child = pid;
        pid = status.parent_pid;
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
    int fd = pt_safe_open_without_links(root, sink->path);

    /* One that we take for root may have dropped its privileges since, and then made the link. */
    errno = 0;
    if (fd < 0)
        fd = pt_safe_open_for(target->owners[1] ?: PT_ANYBODY, root, sink->path);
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
