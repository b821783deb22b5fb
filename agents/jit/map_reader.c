/* Follows a perf map, which may appear late, be rewritten, or be left over from another process. */
#include <fcntl.h>
#include <unistd.h>

#include "agents/jit/perf_map.h"
#include "agents/jit/reader.h"
#include "agents/jit/tail.h"
#include "src/base/clock.h"

#define SEARCH_INTERVAL (50 * PT_MILLISECOND)
#define REOPEN_INTERVAL (500 * PT_MILLISECOND)
/* File times are coarse, and the wall clock may be adjusted. */
#define STALE_MARGIN PT_SECOND

/* What an ancestor's map held at the fork: at least the first size, and at most the second. */
struct inherited_map {
    int fd;
    uint64_t least, most;
};

/* The lines of one read. The members are as in struct pt_perf_map. */
struct growth {
    uint64_t start, last_line_offset;
    uint64_t time, last_line_time, latest;
};

struct map_reader {
    struct pt_jit_reader reader;
    const struct pt_jit_target *target;
    char path[32];
    struct pt_perf_map map;
    struct pt_jit_tail tail; /* once it is found */
    struct stat status;
    uint8_t ending[64]; /* the last bytes read, which show whether it was rewritten */
    uint64_t read_time;
    GArray *growths; /* those that the samples have yet to pass */
    uint64_t next_search;
    bool tried_unfinished;
    struct inherited_map inherited_maps[PT_JIT_MAX_ANCESTORS]; /* oldest first */
    uint32_t inherited_map_count;
};

static void rewind_map(struct map_reader *self)
{
    self->tail.offset = 0;
    g_array_set_size(self->growths, 0);
    g_byte_array_set_size(self->tail.pending, 0);
    self->map = (struct pt_perf_map){self->map.sink, self->map.java, .flags = self->map.flags};
}

static bool is_stale(struct map_reader *self, const struct stat *status)
{
    return pt_jit_modified(status) + STALE_MARGIN < self->target->born;
}

static void search(struct map_reader *self, bool last)
{
    struct stat status;
    int fd = pt_jit_target_open(self->target, &self->map.sink, &status);

    if (fd < 0)
        return;
    if (last && !self->reader.found && is_stale(self, &status))
        pt_jit_warn(&self->map.sink, "remove it, or if it is the right file, touch it",
                    "is left out: it is older than the process");
    if (is_stale(self, &status) || (self->reader.found && status.st_ino == self->status.st_ino &&
                                    status.st_dev == self->status.st_dev)) {
        close(fd);
        return;
    }
    if (self->reader.found)
        pt_jit_tail_deinit(&self->tail);
    pt_jit_tail_init(&self->tail, fd, 0);
    rewind_map(self);
    self->reader.found = true;
}

static void read_ending(const struct map_reader *self, uint8_t *ending)
{
    size_t size = MIN(self->tail.offset, sizeof(self->ending));

    memset(ending, 0, sizeof(self->ending));
    (void)!pread(self->tail.fd, ending, size, (off_t)(self->tail.offset - size));
}

/* A file's time is that of the kernel's latest tick. */
static uint64_t tick_length(void)
{
    struct timespec tick = {0};

    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    return tick.tv_nsec;
}

/* New lines were written after the previous read, and the last of them when the file says. */
static void read_new_lines(struct map_reader *self)
{
    struct pt_perf_map *map = &self->map;
    uint8_t ending[sizeof(self->ending)];

    read_ending(self, ending);
    if (self->tail.offset && memcmp(ending, self->ending, sizeof(ending)) != 0)
        rewind_map(self);
    if (fstat(self->tail.fd, &self->status) != 0)
        return;
    map->file_size = pt_jit_readable_size(&map->sink, &self->status);
    if (map->file_size <= self->tail.offset)
        return;
    if (self->target->host->live) {
        map->time = MAX(self->read_time, map->latest);
        map->last_line_time = MAX(map->time, pt_jit_modified(&self->status));
        map->latest = MIN(map->last_line_time + tick_length(), pt_now());
    }

    struct growth growth = {map->offset, 0, map->time, map->last_line_time, map->latest};
    pt_jit_tail_read(&self->tail, map->file_size, pt_perf_map_take, map);
    growth.last_line_offset = map->offset == map->file_size ? map->last_line_offset : map->offset;
    g_array_append_val(self->growths, growth);
    read_ending(self, self->ending);
    self->tried_unfinished = false;
}

/* Their faults were reported for the ancestors themselves. */
static void read_inherited_maps(const struct map_reader *self)
{
    for (uint32_t i = 0; i < self->inherited_map_count; i++) {
        struct pt_perf_map map = {self->map.sink, self->map.java, self->map.flags,
                                  .time = PT_JIT_LONG_AGO};
        struct pt_jit_tail tail;

        map.sink.warned = true;
        pt_jit_tail_init(&tail, fcntl(self->inherited_maps[i].fd, F_DUPFD_CLOEXEC, 0), 0);
        pt_jit_tail_read(&tail, self->inherited_maps[i].least, pt_perf_map_take, &map);
        map.latest = PT_TIME_END;
        pt_jit_tail_read(&tail, self->inherited_maps[i].most, pt_perf_map_take, &map);
        pt_jit_tail_deinit(&tail);
    }
}

static void poll_map(struct pt_jit_reader *reader, uint64_t time, bool last)
{
    struct map_reader *self = (struct map_reader *)reader;
    uint64_t now = pt_now();

    if (reader->inherited)
        read_inherited_maps(self);
    reader->inherited = false;
    if (last || now >= self->next_search) {
        search(self, last);
        self->next_search = now + (reader->found ? REOPEN_INTERVAL : SEARCH_INTERVAL);
        self->read_time = reader->found ? self->read_time : now;
    }
    if (!reader->found)
        return;
    while (self->growths->len && g_array_index(self->growths, struct growth, 0).latest <= time)
        g_array_remove_index(self->growths, 0);
    read_new_lines(self);
    self->read_time = now;

    bool final = !self->target->host->live || (last && self->target->exited);
    if (last || (!self->tried_unfinished && time >= self->map.last_line_time)) {
        pt_perf_map_try_unfinished(&self->map, self->tail.pending->data, self->tail.pending->len,
                                   final);
        self->tried_unfinished = true;
    }
}

static void destroy_map(struct pt_jit_reader *reader)
{
    struct map_reader *self = (struct map_reader *)reader;

    if (reader->found)
        pt_jit_tail_deinit(&self->tail);
    for (uint32_t i = 0; i < self->inherited_map_count; i++)
        close(self->inherited_maps[i].fd);
    g_array_unref(self->growths);
    g_free(reader);
}

struct pt_jit_reader *pt_jit_map_reader_create(const struct pt_jit_target *target)
{
    struct map_reader *self = g_new(struct map_reader, 1);

    *self = (struct map_reader){.reader = {.poll = poll_map, .destroy = destroy_map},
                                .target = target,
                                .map.sink = {target->host, target->process, .path = self->path},
                                .read_time = PT_JIT_LONG_AGO,
                                .growths = g_array_new(false, false, sizeof(struct growth))};
    g_snprintf(self->path, sizeof(self->path), "/tmp/perf-%u.map", target->own_pid);
    return &self->reader;
}

void pt_jit_map_reader_describe(struct pt_jit_reader *reader, bool java, bool has_better_source)
{
    struct pt_perf_map *map = &((struct map_reader *)reader)->map;

    map->java = java;
    map->flags = has_better_source ? PT_AGENT_CODE_WEAK : 0;
}

bool pt_jit_map_reader_has_names(const struct pt_jit_reader *reader)
{
    return reader->found || ((const struct map_reader *)reader)->inherited_map_count;
}

void pt_jit_map_reader_catch_up(struct pt_jit_reader *reader, uint64_t time)
{
    ((struct map_reader *)reader)->next_search = 0;
    poll_map(reader, time, false);
}

static void add_inherited_map(struct map_reader *self, struct inherited_map inherited_map)
{
    if (self->inherited_map_count == PT_JIT_MAX_ANCESTORS)
        return;
    inherited_map.fd = fcntl(inherited_map.fd, F_DUPFD_CLOEXEC, 0);
    if (inherited_map.fd < 0)
        return;
    self->inherited_maps[self->inherited_map_count++] = inherited_map;
    self->reader.inherited = true;
}

static struct inherited_map inherited_map_at(const struct map_reader *self, uint64_t time)
{
    struct inherited_map inherited_map = {self->tail.fd, self->tail.offset, self->tail.offset};

    for (guint i = self->growths->len; i-- > 0;) {
        const struct growth *growth = &g_array_index(self->growths, struct growth, i);

        if (growth->latest > time)
            inherited_map.least = growth->start;
        if (growth->last_line_time > time)
            inherited_map.most = growth->time > time ? growth->start : growth->last_line_offset;
    }
    return inherited_map;
}

void pt_jit_map_reader_inherit(struct pt_jit_reader *reader, const struct pt_jit_reader *parents,
                               uint64_t time)
{
    struct map_reader *self = (struct map_reader *)reader;
    const struct map_reader *parent = (const struct map_reader *)parents;

    for (uint32_t i = 0; i < parent->inherited_map_count; i++)
        add_inherited_map(self, parent->inherited_maps[i]);
    if (parents->found)
        add_inherited_map(self, inherited_map_at(parent, time));
}
