/* The target as /proc shows it, and the scheduler's ticks that it gets in user code and in the
 * kernel. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "counters/threads/target_kind.h"

struct pt_thread_id {
    uint32_t pid;
    uint32_t tid;
};

/* In nanoseconds. */
struct pt_cpu_split {
    double user;
    double system;
};

struct pt_process_tree;

/* @ids are as in struct pt_sampler_options. */
struct pt_process_tree *pt_process_tree_create(enum pt_target_kind target, const uint32_t *ids,
                                               size_t id_count, const char *cgroup);
void pt_process_tree_destroy(struct pt_process_tree *tree);

/* Finds new descendants, and takes in the ticks of all. Those of a process that has gone since the
 * previous call are missed, unless its parent is in the tree and has waited for it. */
void pt_process_tree_update(struct pt_process_tree *tree);

/* The threads of the processes that are known, as struct pt_thread_id. The caller unrefs it. */
GArray *pt_process_tree_threads(const struct pt_process_tree *tree);

/* As of the latest update. Only the difference between two has a meaning. */
struct pt_cpu_split pt_process_tree_ticks(const struct pt_process_tree *tree);
