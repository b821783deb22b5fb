/* A buffer that the kernel writes records into. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

struct pt_ring {
    int fd; /* for poll and PERF_EVENT_IOC_SET_OUTPUT */
    struct perf_event_mmap_page *control;
    size_t size;                         /* of the data */
    struct pt_deep_collector *collector; /* its user's to set, and destroyed with it; or NULL */
};

typedef void pt_record_handler(void *context, const struct perf_event_header *record);

/* A ring for all events on @cpu, or with @cpu -1 for those of thread @tid. It belongs to an event
 * of its own, which counts nothing. @size is a power of two, and at least a page.
 * Returns NULL and sets errno on failure: to ENOMEM if the memory may not be locked. */
struct pt_ring *pt_ring_create(int tid, int cpu, size_t size);
void pt_ring_destroy(struct pt_ring *ring); /* NULL is fine */

/* Hands over each record written so far, in one piece, valid for the length of the call. */
void pt_ring_drain(struct pt_ring *ring, pt_record_handler *handle, void *context);
