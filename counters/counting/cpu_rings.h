/* A ring for each CPU, for the records of events that count nothing and that threads inherit. */
#pragma once

#include <glib.h>

#include "counters/perf/ring_buffer.h"

struct pt_cpu_rings {
    GArray *cpus;     /* of uint32_t */
    GPtrArray *rings; /* of struct pt_ring, in the same order. Each record wakes their pollers */
};

/* What ends every record. */
struct pt_record_trailer {
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint64_t cpu;
    uint64_t event_id;
};

static inline const struct pt_record_trailer *
pt_record_trailer_of(const struct perf_event_header *record)
{
    return (const struct pt_record_trailer *)((const char *)record + record->size) - 1;
}

/* Returns NULL and sets errno on failure. */
struct pt_cpu_rings *pt_cpu_rings_create(void);
void pt_cpu_rings_destroy(struct pt_cpu_rings *rings); /* NULL is fine */

/* Opens @attr on @tid for each CPU, and appends the descriptors to @fds. Returns 0 or the errno. */
int pt_cpu_rings_open(const struct pt_cpu_rings *rings, const struct perf_event_attr *attr,
                      uint32_t tid, GArray *fds);

/* These two hand over the new records, and return false if some may have been lost. */
bool pt_cpu_rings_drain(const struct pt_cpu_rings *rings, pt_record_handler *handle, void *context);
bool pt_ring_drain(struct pt_ring *ring, pt_record_handler *handle, void *context);
