/* Turns the kernel's perf records into events, for the live rings and for perf.data alike. It
 * trusts no length in a record. Calls on one decoder come from one thread at a time. */
#pragma once

#include <linux/perf_event.h>

#include "src/base/bytes.h"
#include "src/base/event.h"
#include "src/base/machine.h"

#define PT_NO_COUNTER UINT32_MAX
#define PT_MAX_GROUP 64

/* One way in which an event was opened. Each member of a group has a layout of its own. */
struct pt_layout {
    /* As it was opened. Where there are several layouts, all need PERF_SAMPLE_IDENTIFIER, or else
     * PERF_SAMPLE_ID in one place. Group reads need PERF_FORMAT_ID. With inherit set, running
     * totals are kept per thread, so clear it for an event that is bound to no thread. */
    struct perf_event_attr attr;
    uint32_t counter; /* as in PT_EVENT_COUNTER; or PT_NO_COUNTER, whose samples are ignored */
    bool tracks_time; /* its samples stand for run time */

    /* Weigh its own samples by their period, even where PERF_SAMPLE_READ gives its count. */
    bool weigh_by_period;

    bool is_ibs;        /* a precise sample's registers are the interrupt's, but for the address */
    bool only_accesses; /* leave out the samples that are of no load or store, and their weight */

    /* Where it has no reading, a sample may give the next period in place of its own. */
    bool late_period;

    /* Scale by the enabled and running times in its samples. That is right only for an event that
     * is bound to a thread or to a CPU. One that is bound to both stays "enabled" while its thread
     * runs elsewhere: for those, sum the running times over the CPUs and use pt_decoder_scale. */
    bool scale_by_times;
};

enum pt_decoded {
    PT_DECODED_EVENT,
    PT_DECODED_NOTHING,    /* a record that means nothing to a profile */
    PT_DECODED_UNKNOWN_ID, /* a sample of an event that was never added */
    PT_DECODED_MALFORMED,
};

/* What follows the header of @record, whose size is at least the header's. */
static inline struct pt_bytes pt_record_body(const struct perf_event_header *record)
{
    return (struct pt_bytes){(const uint8_t *)(record + 1), .size = record->size - sizeof(*record)};
}

struct pt_decoder;

/* @machine, an ELF EM_ number, made the records. Unless it is PT_ELF_MACHINE, samples come
 * without registers and stack bytes. */
struct pt_decoder *pt_decoder_create(uint16_t machine);
void pt_decoder_destroy(struct pt_decoder *decoder); /* NULL is fine */

/* Copies @layout and returns its number, counted from 0. */
uint32_t pt_decoder_add_layout(struct pt_decoder *decoder, const struct pt_layout *layout);

/* Ties the id of one open event (PERF_EVENT_IOC_ID) to a layout. */
void pt_decoder_add_id(struct pt_decoder *decoder, uint64_t id, uint32_t layout);

/* Call it once the event is closed and its last record has been decoded. */
void pt_decoder_forget_id(struct pt_decoder *decoder, uint64_t id);

/* Multiplies the values of later samples of @layout, and of its group, by @factor. */
void pt_decoder_scale(struct pt_decoder *decoder, uint32_t layout, double factor);

/*
 * Decodes @record, which is 8-byte aligned and whose header.size bytes are contiguous. @event
 * borrows from the record and from the decoder until the next call. A field that the record lacks
 * is 0. The records of one ring must come in order; rings may come in any order.
 *
 * An x86 data breakpoint traps after the access, so there the sample's ip is moved back a byte, to
 * lie inside the instruction that made it. Registers and chains stay as they are.
 */
enum pt_decoded pt_decoder_decode(struct pt_decoder *decoder,
                                  const struct perf_event_header *record, struct pt_event *event);

/* The same for a @body that need not follow its header. */
enum pt_decoded pt_decoder_decode_parts(struct pt_decoder *decoder,
                                        const struct perf_event_header *record,
                                        struct pt_bytes body, struct pt_event *event);

/* No record before @horizon is still to come: forgets the threads that had exited by then. */
void pt_decoder_settle(struct pt_decoder *decoder, uint64_t horizon);

/* Whether a record with these header bits is about a virtual machine rather than its host. */
bool pt_record_is_from_guest(uint16_t misc);
