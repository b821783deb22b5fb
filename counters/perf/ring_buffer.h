/* A buffer that the kernel writes records into. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pt_ring {
    int fd; /* for poll and PERF_EVENT_IOC_SET_OUTPUT */
    struct perf_event_mmap_page *control;
    size_t size;       /* of the data */
    uint64_t read;     /* bytes so far */
    bool may_owe_loss; /* its user's: it was full, and no record has come since */
    struct pt_overflow_collector *collector; /* its user's to set, and destroyed with it; or NULL */
};

/* @record is valid until the release if it is @in_place, and otherwise for the length of the call.
 */
typedef void pt_record_handler(void *context, const struct perf_event_header *record,
                               bool in_place);

/* A ring for all events on @cpu, or with @cpu -1 for those of thread @tid. It belongs to an event
 * of its own, which counts nothing. @size is a power of two, and at least a page.
 * Returns NULL and sets errno on failure: to ENOMEM if the memory may not be locked. */
struct pt_ring *pt_ring_create(int tid, int cpu, size_t size);
struct pt_ring *pt_ring_create_for(const struct perf_event_attr *owner, int tid, int cpu,
                                   size_t size); /* the same, with that event */
void pt_ring_destroy(struct pt_ring *ring);      /* NULL is fine */

/* Hands over each new record, in one piece, and returns how many bytes those were. */
size_t pt_ring_read(struct pt_ring *ring, pt_record_handler *handle, void *context);

/* Lets the kernel write over what has been read. Returns the least room that the kernel can have
 * had since the previous release. */
size_t pt_ring_release(struct pt_ring *ring);
