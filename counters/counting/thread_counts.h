/* Splits the counts by thread. The kernel tells an inherited count only when its thread ends, so a
 * thread that must be read while it lives gets a second set of events, which is its own. */
#pragma once

#include "counters/counting/cpu_rings.h"
#include "counters/counting/event_set.h"
#include "counters/counting/process_tree.h"

struct pt_thread_counts;

/* With an @exit_ring_size, the followed sets are those of thread_by_cpu, and report exits.
 * Without @reads_living, threads get their own events only where
 * that takes no hardware counters. Returns NULL and sets errno on failure. */
struct pt_thread_counts *pt_thread_counts_create(const struct pt_count_layouts *layouts,
                                                 size_t exit_ring_size, bool reads_living);
void pt_thread_counts_destroy(struct pt_thread_counts *split); /* NULL is fine */

/* Follows @thread, on which @set is open with @flags, and those that inherit from it. @set must
 * last until the thread is forgotten. Returns 0 or an errno. */
int pt_thread_counts_follow(struct pt_thread_counts *split, struct pt_thread_id thread,
                            struct pt_event_set *set, unsigned flags);
void pt_thread_counts_forget(struct pt_thread_counts *split, uint32_t tid);

/* Once all threads are followed: opens their own events. */
void pt_thread_counts_prepare(struct pt_thread_counts *split);

/* When one of these can be read, it is time to drain. */
const struct pt_cpu_rings *pt_thread_counts_rings(const struct pt_thread_counts *split);
void pt_thread_counts_drain(struct pt_thread_counts *split);

/* As for an event set. The followed sets are their owner's to read. */
void pt_thread_counts_read(struct pt_thread_counts *split);
void pt_thread_counts_begin(struct pt_thread_counts *split, enum pt_count_span span);

/* A struct pt_counts for each thread, and one for what they leave of the whole if that is not known
 * to be nothing. The caller unrefs the array. */
GPtrArray *pt_thread_counts_list(const struct pt_thread_counts *split, enum pt_count_span span);
