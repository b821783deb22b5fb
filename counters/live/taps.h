/* The open events and their rings. A tap is all the events that were opened on one thread. */
#pragma once

#include "counters/deep/program.h"
#include "counters/live/budget.h"
#include "counters/live/request.h"
#include "counters/live/ring.h"
#include "counters/records/decoder.h"

struct pt_descriptor {
    int fd;
    uint64_t id;
    struct pt_channel *channel; /* NULL if it only carries side-band records, or measures time */
    struct pt_tally tally;      /* as last read */
    uint64_t lost;
    int cpu;
    bool has_written; /* these two: see pt_taps_note_writer */
    bool doubled;
};

struct pt_tap {
    uint32_t serial;      /* from 1, in the order of opening */
    GArray *descriptors;  /* of struct pt_descriptor */
    struct pt_ring *ring; /* NULL where the rings are per CPU */
    bool redundant;       /* its thread has inherited another, which counts the same events */
};

/* Receives each decoded record, with the serial of the tap that wrote it, or 0. */
typedef void pt_tap_listener(void *context, struct pt_event *event, uint32_t serial);

struct pt_taps {
    /* The caller sets these, and they outlive the taps. */
    const struct pt_request *request;
    const struct pt_arrangement *arrangement;
    const GPtrArray *channels;
    const GArray *cpus;
    int epoll_fd; /* is woken when a ring fills */
    pt_tap_listener *listen;
    void *context;
    struct pt_deep_program *program;
    struct pt_sink *sink; /* where the listener emits, and the program its stack pages */

    GPtrArray *open; /* of struct pt_tap; NULL unless started */
    GPtrArray *rings;
    GHashTable *serials; /* by event id */
    struct pt_decoder *decoder;
    bool runs_program;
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
int pt_taps_start(struct pt_taps *taps);

/* Stops the sampling, and drains the rings. */
void pt_taps_pause(struct pt_taps *taps);

/* Hands over what is left, also losses that no record told of, and closes everything. */
void pt_taps_stop(struct pt_taps *taps);

/* Starts sampling @tid, now or at its exec. Returns NULL and sets errno on failure. */
struct pt_tap *pt_taps_open(struct pt_taps *taps, int tid, bool at_exec);

/* Drain first: the tap's last records cannot be decoded afterwards. */
void pt_taps_close(struct pt_taps *taps, struct pt_tap *tap);

void pt_taps_drain(struct pt_taps *taps);

/* Asks the kernel for the totals of @channel: closed taps included, redundant ones not. */
struct pt_tally pt_taps_tally(struct pt_taps *taps, const struct pt_channel *channel);

/* Tap @serial has written a record on @cpu; or if @doubled, one that its thread inherited has. A
 * thread may have inherited events for some CPUs only, and on the others its own tap counts. */
void pt_taps_note_writer(struct pt_taps *taps, uint32_t serial, uint32_t cpu, bool doubled);
