#include "agents/jit/log_reader.h"

#include <unistd.h>

#include "agents/jit/log_records.h"
#include "agents/jit/tail.h"
#include "src/base/clock.h"
#include "src/os/safe_open.h"

#define MAPPED_NAME "memfd:" PT_IJIT_LOG_NAME
#define MAX_LOGS 16

struct log_reader {
    struct pt_jit_reader reader;
    struct pt_jit_tail tail;
    struct pt_jit_records records;
    struct pt_jit_calls *calls;
    uint64_t created;
    ino_t inode;
};

bool pt_jit_is_log_name(const char *name)
{
    return strcmp(name, MAPPED_NAME) == 0;
}

/* The kernel may copy a rising count while it changes, so the lower of two readings is used. */
static bool read_header(int fd, struct pt_ijit_header *header)
{
    struct pt_ijit_header again;

    if (pread(fd, header, sizeof(*header), 0) != sizeof(*header) ||
        pread(fd, &again, sizeof(again), 0) != sizeof(again))
        return false;
    header->end = MIN(header->end, again.end);
    header->step_count = MIN(header->step_count, again.step_count);
    header->node_count = again.node_count;
    return header->magic == PT_IJIT_MAGIC;
}

static void poll_log(struct pt_jit_reader *reader, uint64_t time, bool last)
{
    struct log_reader *self = (struct log_reader *)reader;
    struct pt_ijit_header header;
    struct pt_ijit_header later;

    /* A node's name is written before it, so the records are read further than the nodes. */
    if (!read_header(self->tail.fd, &header) || !read_header(self->tail.fd, &later))
        return;
    self->records.now = pt_now();
    pt_jit_tail_read(&self->tail, MIN(later.end, PT_IJIT_CALLS_START), pt_jit_records_take,
                     &self->records);
    if (self->calls)
        pt_jit_calls_read(self->calls, &header, time);
    if (header.records_full)
        pt_jit_warn(&self->records.sink, "if `ulimit -f` or `ulimit -v` is set, raise it",
                    "is full: later methods have no names, or those of earlier ones");
}

static void destroy_log(struct pt_jit_reader *reader)
{
    struct log_reader *self = (struct log_reader *)reader;

    pt_jit_calls_destroy(self->calls);
    pt_jit_tail_deinit(&self->tail);
    g_free(self);
}

static const struct log_reader *as_log(const struct pt_jit_reader *reader)
{
    return reader->poll == poll_log ? (const struct log_reader *)reader : NULL;
}

struct pt_jit_calls *pt_jit_reader_calls(const struct pt_jit_reader *reader)
{
    return as_log(reader) ? as_log(reader)->calls : NULL;
}

static bool has_room_for(const GPtrArray *readers, ino_t inode)
{
    for (guint i = 0; i < readers->len; i++) {
        if (as_log(readers->pdata[i]) && as_log(readers->pdata[i])->inode == inode)
            return false;
    }
    return readers->len < MAX_LOGS;
}

/* A log that was @handed over has had our locks from its start. */
static void watch(struct log_reader *self, const struct pt_ijit_header *header, bool handed)
{
    struct pt_jit_sink sink = self->records.sink;

    if (sink.host->count_calls) {
        self->calls = pt_jit_calls_create(sink, self->tail.fd, header, !handed);
        self->records.names = pt_jit_calls_names(self->calls);
    }
    if (self->calls && !handed)
        poll_log(&self->reader, 0, false);
    pt_ijit_lock(self->tail.fd, sink.host->count_calls);
}

/* Takes @fd. Only files in memory have seals, and reading those cannot block. */
static void add_log(const struct pt_jit_target *target, int fd, bool handed, GPtrArray *readers)
{
    struct pt_ijit_header header;
    struct stat status;

    if (fcntl(fd, F_GET_SEALS) < 0 || fstat(fd, &status) || !has_room_for(readers, status.st_ino) ||
        !read_header(fd, &header)) {
        close(fd);
        return;
    }

    struct log_reader *self = g_new(struct log_reader, 1);
    bool inherited = !handed && header.pid != target->own_pid;
    *self = (struct log_reader){
        .reader = {poll_log, destroy_log, true, inherited},
        .records = {.sink = {target->host, target->process, .path = "the iJIT collector's log"},
                    .until = UINT64_MAX},
        .created = header.created,
        .inode = status.st_ino,
    };
    pt_jit_tail_init(&self->tail, fd, PT_IJIT_RECORDS_START);
    if (inherited)
        self->records.until = pt_jit_end_of_inheritance(target, header.pid, &self->records.sink);
    else
        watch(self, &header, handed);
    g_ptr_array_add(readers, self);
}

/* Only root may open what map_files lists, which lasts even if the program closes descriptors. */
static void search_folder(const struct pt_jit_target *target, const char *name, GPtrArray *readers)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/%s", target->process->pid, name);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, entry, NULL);
        g_autofree char *link = g_file_read_link(path, NULL);
        int fd = g_strcmp0(link, "/" MAPPED_NAME " (deleted)") == 0 ? pt_safe_open(NULL, path) : -1;

        if (fd >= 0)
            add_log(target, fd, false, readers);
    }
}

static int compare_ages(const void *left, const void *right)
{
    const struct log_reader *a = as_log(*(struct pt_jit_reader *const *)left);
    const struct log_reader *b = as_log(*(struct pt_jit_reader *const *)right);
    uint64_t first = a ? a->created : UINT64_MAX;
    uint64_t second = b ? b->created : UINT64_MAX;

    return (first > second) - (first < second);
}

void pt_jit_find_logs(const struct pt_jit_target *target, struct pt_jit_inbox *inbox,
                      GPtrArray *readers)
{
    int fd = inbox ? pt_jit_inbox_take(inbox, target->process->pid) : -1;

    if (fd >= 0)
        add_log(target, fd, true, readers);
    search_folder(target, "fd", readers);
    search_folder(target, "map_files", readers);
    g_ptr_array_sort(readers, compare_ages);
}
