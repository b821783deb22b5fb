/* The BPF programs that keep CPU-wide events to one target: see docs/internals/sampling.md. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "counters/perf/filter/records.h"
#include "src/base/error.h"

struct pt_sample_filter;

/* It follows no process yet. With @side_band it also tells of threads, names and mappings. */
struct pt_error *pt_sample_filter_create(uint32_t counters, bool side_band,
                                         struct pt_sample_filter **ret);
void pt_sample_filter_destroy(struct pt_sample_filter *filter); /* NULL is fine */

/* Begins or ceases to follow a process, and those that it starts. True if that is a change. */
bool pt_sample_filter_follow(struct pt_sample_filter *filter, uint32_t pid, bool followed);

/* Filters the disabled event @fd, which must never be enabled if this fails. The target's samples
 * go on to the program @next_fd, unless that is -1. These two set errno. */
bool pt_sample_filter_add_event(struct pt_sample_filter *filter, int fd,
                                const struct perf_event_attr *attr, uint32_t cpu, uint32_t counter,
                                int next_fd);
bool pt_sample_filter_add_output(struct pt_sample_filter *filter, int fd,
                                 uint32_t cpu); /* for the side band */

/* Has each CPU note whether it runs the target. Due after processes have been added. */
void pt_sample_filter_catch_up(struct pt_sample_filter *filter);

/* What @counter has counted, on all CPUs, while they ran the target. */
struct pt_filter_reading pt_sample_filter_read(struct pt_sample_filter *filter, uint32_t counter);

/* Whether the kernel has skipped a program since the last call, as it does when another thread was
 * preempted inside it. That loses a record. */
bool pt_sample_filter_was_skipped(struct pt_sample_filter *filter);
