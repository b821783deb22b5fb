/* Opens, reads and closes the perf events on each thread, and drains their rings. */
#pragma once

#include "counters/perf/event_attr.h"
#include "counters/perf/filter/filter.h"
#include "counters/perf/overflow/program.h"
#include "counters/perf/ring_budget.h"
#include "counters/perf/ring_buffer.h"
#include "counters/records/decoder.h"

#define PT_SIDE_BAND_SERIAL UINT32_MAX /* among the serials, for the filter's output */

struct pt_descriptor {
    int fd;
    uint64_t id;
    struct pt_active_counter *active; /* NULL for a dummy: side-band records, or time */
    struct pt_counter_totals totals;  /* as last read */
    uint64_t lost;
    uint64_t enabled_at_check; /* by pt_perf_events_have_lost_cpu */
    int cpu;
    bool leads;
    bool has_written; /* these two: see pt_perf_events_note_writer */
    bool doubled;
};

/* All the events that were opened on one thread, or else on the CPUs. */
struct pt_thread_events {
    uint32_t serial;      /* from 1, in the order of opening */
    GArray *descriptors;  /* of struct pt_descriptor */
    struct pt_ring *ring; /* NULL where the rings are per CPU */
    bool redundant;       /* the thread has also inherited events that count the same */
};

static inline struct pt_descriptor *pt_descriptor_at(const struct pt_thread_events *thread,
                                                     guint index)
{
    return &g_array_index(thread->descriptors, struct pt_descriptor, index);
}

/* Receives each decoded record, with the serial of the events that wrote it, or 0. */
typedef void pt_record_listener(void *context, struct pt_event *event, uint32_t serial);

struct pt_perf_events {
    /* The caller sets these, and they outlive the events. */
    const struct pt_request *request;
    const struct pt_arrangement *arrangement;
    const GPtrArray *counters;
    const GArray *cpus;
    int epoll_fd; /* is woken when a ring fills */
    pt_record_listener *listen;
    void *context;
    struct pt_overflow_program *program;
    struct pt_sink *sink; /* where the listener emits, and the program its stack pages */

    GPtrArray *open; /* of struct pt_thread_events; NULL unless started */
    GPtrArray *rings;
    GHashTable *serials; /* by event id */
    struct pt_decoder *decoder;
    bool runs_program;
    struct pt_thread_events *cpu_wide; /* among the open ones, or NULL: see cpu_wide_events.h */
    struct pt_sample_filter *filter;   /* theirs, which is closed with them */
    bool threads_rest;                 /* the threads' own events write only the side band */
    uint32_t last_serial;
    uint64_t lost_counted; /* by the closed descriptors */
    uint64_t lost_told;    /* by records */
    size_t fullest;        /* the most bytes drained from one ring at once; the caller resets it */
    bool may_lack_mapping; /* its record may have been lost; the caller resets this too */

    /* What failed last. */
    struct perf_event_attr refused_attr;
    const char *refused_name;
};

/* Makes the decoder and any per-CPU rings. Returns 0 or an errno; stop in either case. */
int pt_perf_events_start(struct pt_perf_events *events);

/* Stops the sampling, and drains the rings. */
void pt_perf_events_pause(struct pt_perf_events *events);

/* Hands over what is left, also losses that no record told of, and closes everything. */
void pt_perf_events_stop(struct pt_perf_events *events);

/* An empty set, among the open ones. */
struct pt_thread_events *pt_perf_events_add_set(struct pt_perf_events *events);

/* Starts sampling @tid, now or at its exec. Returns NULL and sets errno on failure. */
struct pt_thread_events *pt_perf_events_open_thread(struct pt_perf_events *events, int tid,
                                                    bool at_exec);

/* Drain first: the thread's last records cannot be decoded afterwards. */
void pt_perf_events_close_thread(struct pt_perf_events *events, struct pt_thread_events *thread);

void pt_perf_events_drain(struct pt_perf_events *events);

/* Asks the kernel for the totals of @active: closed events included, redundant ones not. */
struct pt_counter_totals pt_perf_events_read(struct pt_perf_events *events,
                                             const struct pt_active_counter *active);

/* Reads @thread for the last time, into each counter's retired totals. Closing does so. */
void pt_perf_events_retire(struct pt_perf_events *events, const struct pt_thread_events *thread);

/* Whether the kernel has ended the events of a CPU since the last call, which it does to those that
 * belong to no thread when the CPU goes offline. They stay ended when it returns. */
bool pt_perf_events_have_lost_cpu(struct pt_perf_events *events);

/* The events @serial wrote a record on @cpu; or if @doubled, some that their thread inherited did.
 * A thread may have inherited events for some CPUs only, and on the others its own count. */
void pt_perf_events_note_writer(struct pt_perf_events *events, uint32_t serial, uint32_t cpu,
                                bool doubled);
