/* Follows a jitdump, which its writer maps so that profilers hear of it. */

#include "agents/jit/jitdump.h"
#include "agents/jit/reader.h"
#include "agents/jit/tail.h"

struct dump_reader {
    struct pt_jit_reader reader;
    const struct pt_jit_target *target;
    struct pt_jitdump dump;
    struct pt_jit_tail tail;
};

/* 0 unless it is "jit-PID.dump", or "jit-PID-ANYTHING.dump". */
static uint64_t pid_in_name(const char *name)
{
    char *end = NULL;
    uint64_t pid = g_str_has_prefix(name, "jit-") ? g_ascii_strtoull(name + 4, &end, 10) : 0;

    return pid && (*end == '.' || *end == '-') && g_str_has_suffix(end, ".dump") ? pid : 0;
}

bool pt_jit_is_dump_name(const char *name)
{
    return pid_in_name(name) != 0;
}

static void poll_dump(struct pt_jit_reader *reader, uint64_t time, bool last)
{
    struct dump_reader *self = (struct dump_reader *)reader;
    struct pt_agent_host *host = self->target->host;
    const GByteArray *pending = self->tail.pending;
    struct stat status;

    if (fstat(self->tail.fd, &status) != 0)
        return;
    if (host->live)
        self->dump.latest = pt_jit_moment_now();
    self->dump.timed = host->live || strcmp(host->fact(host, "clock"), "monotonic") == 0;
    pt_jit_tail_read(&self->tail, pt_jit_readable_size(&self->dump.sink, &status), pt_jitdump_take,
                     &self->dump);
    if (!last || reader->inherited)
        return;
    if (!host->live || self->target->exited)
        pt_jitdump_end(&self->dump, pending->data, pending->len);
    else if (pending->len || !status.st_size)
        pt_jit_warn(&self->dump.sink, "profile until it exits, or have it write a perf map as well",
                    "is unfinished: the runtime still holds back its latest names");
}

static void destroy_dump(struct pt_jit_reader *reader)
{
    struct dump_reader *self = (struct dump_reader *)reader;

    pt_jit_tail_deinit(&self->tail);
    pt_jitdump_deinit(&self->dump);
    g_free(self);
}

struct pt_jit_reader *pt_jit_dump_reader_create(const struct pt_jit_target *target,
                                                const struct pt_agent_module *module,
                                                struct pt_jit_moment started)
{
    struct pt_agent_host *host = target->host;
    bool inherited = host->live && pid_in_name(module->name) != target->own_pid;
    /* Each child would repeat what was said of its parent. */
    struct pt_jit_sink sink = {host, target->process, module->path, .warned = inherited};
    struct stat status;
    int fd = pt_jit_target_open(target, &sink, &status);

    if (fd < 0) {
        pt_jit_warn(&sink, "keep the file in its place until it has been read",
                    "is gone, or may not be read: its code has no names");
        return NULL;
    }

    struct dump_reader *self = g_new(struct dump_reader, 1);
    *self = (struct dump_reader){{poll_dump, destroy_dump, true, inherited}, .target = target};
    pt_jitdump_init(&self->dump, sink);
    pt_jit_tail_init(&self->tail, fd, 0);
    if (inherited)
        self->dump.until =
            pt_jit_end_of_inheritance(target, pid_in_name(module->name), &self->dump.sink);
    if (host->live)
        self->dump.first = started;
    if (host->live && !inherited)
        host->expect_late_code(host, target->process);
    return &self->reader;
}
