/* Counts events exactly, without samples: for a launched command, running processes or threads, a
 * control group, or the whole machine. */
#pragma once

#include "counters/counting/event_set.h"
#include "counters/counting/process_tree.h"

struct pt_counting_options {
    enum pt_target_kind target;
    const uint32_t *ids; /* pids or tids */
    size_t id_count;
    bool per_thread;
    bool reads_living;  /* counts will be wanted while the target still runs */
    bool awaits_end;    /* of every thread, which should cut a wait short */
    const char *cgroup; /* its folder, for that kind of target; it must outlast the counting */
};

struct pt_counting;
typedef struct pt_counting pt_counting;

/* Counts from now on, or a launched command from its exec. @layouts and @sink, which gets notes,
 * must outlast *ret. */
struct pt_error *pt_counting_create(const struct pt_counting_options *options,
                                    const struct pt_count_layouts *layouts, struct pt_sink *sink,
                                    struct pt_counting **ret);
void pt_counting_destroy(struct pt_counting *counting); /* NULL is fine */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pt_counting, pt_counting_destroy)

/* Keeps up with the target until @deadline, or until @fd can be read. It may return sooner. */
void pt_counting_wait(struct pt_counting *counting, int fd, uint64_t deadline);

/* Whether the last thread that was counted has ended. */
bool pt_counting_has_ended(struct pt_counting *counting);

/* Reads all counters. The functions below tell of this moment. */
void pt_counting_read(struct pt_counting *counting);
void pt_counting_mark(struct pt_counting *counting);

uint64_t pt_counting_began(const struct pt_counting *counting);
uint64_t pt_counting_elapsed(const struct pt_counting *counting, enum pt_count_span span);

/* The caller frees it with g_free. */
struct pt_counts *pt_counting_whole(const struct pt_counting *counting, enum pt_count_span span);

/* As from pt_thread_counts_list, or NULL without per_thread. */
GPtrArray *pt_counting_threads(const struct pt_counting *counting, enum pt_count_span span);

/* Whether the launched command was counted at all. The kernel takes an ordinary user's events from
 * a program that is setuid or unreadable before its first instruction. */
bool pt_counting_saw_command(const struct pt_counting *counting);

/* That of the counted threads, since the start. */
uint64_t pt_counting_cpu_time(const struct pt_counting *counting);

/* Splits that time as the scheduler's ticks fell. Both parts are NAN if none was seen. */
struct pt_cpu_split pt_counting_split_cpu_time(struct pt_counting *counting);
