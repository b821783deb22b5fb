/* Follows a perf map, which may appear late, be rewritten, or be left over from another process. */
#include <unistd.h>

#include "agents/jit/feed.h"
#include "agents/jit/perf_map.h"
#include "agents/jit/tail.h"
#include "src/base/clock.h"

#define SEARCH_INTERVAL (50 * PT_MILLISECOND)
#define REOPEN_INTERVAL (500 * PT_MILLISECOND)
/* File times are coarse, and the wall clock may be adjusted. */
#define STALE_MARGIN PT_SECOND

struct map_feed {
    struct pt_jit_feed feed;
    const struct pt_jit_target *target;
    char path[32];
    struct pt_perf_map map;
    struct pt_jit_tail tail; /* once it is found */
    struct stat status;
    uint8_t ending[64]; /* the last bytes read, which show whether it was rewritten */
    uint64_t read_time;
    uint64_t next_search;
    bool tried_unfinished;
};

static void rewind_map(struct map_feed *self)
{
    self->tail.offset = 0;
    g_byte_array_set_size(self->tail.pending, 0);
    self->map = (struct pt_perf_map){self->map.sink, self->map.java, .flags = self->map.flags};
}

static bool is_stale(struct map_feed *self, const struct stat *status)
{
    return pt_jit_modified(status) + STALE_MARGIN < self->target->born;
}

static void search(struct map_feed *self, bool last)
{
    struct stat status;
    int fd = pt_jit_target_open(self->target, &self->map.sink, &status);

    if (fd < 0)
        return;
    if (last && !self->feed.found && is_stale(self, &status))
        pt_jit_warn(&self->map.sink, "remove it, or if it is the right file, touch it",
                    "is left out: it is older than the process");
    if (is_stale(self, &status) || (self->feed.found && status.st_ino == self->status.st_ino &&
                                    status.st_dev == self->status.st_dev)) {
        close(fd);
        return;
    }
    if (self->feed.found)
        pt_jit_tail_deinit(&self->tail);
    pt_jit_tail_init(&self->tail, fd, 0);
    rewind_map(self);
    self->feed.found = true;
}

static void read_ending(const struct map_feed *self, uint8_t *ending)
{
    size_t size = MIN(self->tail.offset, sizeof(self->ending));

    memset(ending, 0, sizeof(self->ending));
    (void)!pread(self->tail.fd, ending, size, (off_t)(self->tail.offset - size));
}

/* New lines were written after the previous read, and the last of them when the file says. */
static void read_news(struct map_feed *self)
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
        map->time = self->read_time;
        map->last_line_time = MAX(self->read_time, pt_jit_modified(&self->status));
    }
    pt_jit_tail_read(&self->tail, map->file_size, pt_perf_map_take, map);
    read_ending(self, self->ending);
    self->tried_unfinished = false;
}

static void poll_map(struct pt_jit_feed *feed, uint64_t time, bool last)
{
    struct map_feed *self = (struct map_feed *)feed;
    uint64_t now = pt_now();

    if (last || now >= self->next_search) {
        search(self, last);
        self->next_search = now + (feed->found ? REOPEN_INTERVAL : SEARCH_INTERVAL);
    }
    if (!feed->found)
        return;
    read_news(self);
    self->read_time = now;

    bool final = !self->target->host->live || (last && self->target->exited);
    if (last || (!self->tried_unfinished && time >= self->map.last_line_time)) {
        pt_perf_map_try_unfinished(&self->map, self->tail.pending->data, self->tail.pending->len,
                                   final);
        self->tried_unfinished = true;
    }
}

static void destroy_map(struct pt_jit_feed *feed)
{
    if (feed->found)
        pt_jit_tail_deinit(&((struct map_feed *)feed)->tail);
    g_free(feed);
}

struct pt_jit_feed *pt_jit_map_feed_create(const struct pt_jit_target *target)
{
    struct map_feed *self = g_new(struct map_feed, 1);

    *self = (struct map_feed){.feed = {.poll = poll_map, .destroy = destroy_map},
                              .target = target,
                              .map.sink = {target->host, target->process, .path = self->path},
                              .read_time = PT_JIT_LONG_AGO};
    g_snprintf(self->path, sizeof(self->path), "/tmp/perf-%u.map", target->own_pid);
    return &self->feed;
}

void pt_jit_map_feed_describe(struct pt_jit_feed *feed, bool java, bool has_better_source)
{
    struct pt_perf_map *map = &((struct map_feed *)feed)->map;

    map->java = java;
    map->flags = has_better_source ? PT_AGENT_CODE_WEAK : 0;
}
